/* A rail: one port of a fabric adapter, or one Ethernet interface. */
#pragma once

#include <stdbool.h>

#include "model/catalogue.h"

enum rail_kind {
    RAIL_INFINIBAND,
    RAIL_ROCE, /* and any other RDMA over Ethernet */
    RAIL_OMNIPATH,
    RAIL_EFA,
    RAIL_SLINGSHOT,
    RAIL_USNIC,
    RAIL_ETHERNET,
};
const char *rail_kind_name(enum rail_kind kind);

#define RAIL_NAME_SIZE 64

/* Plain data. Texts are clean UTF-8, and empty if unknown. */
struct rail {
    char device[RAIL_NAME_SIZE];
    int port; /* 1 on a device that has no port numbers */
    enum rail_kind kind;
    char interface[RAIL_NAME_SIZE]; /* the network interface on the same port */
    /* The device has no byte counters, so these are its interface's, which then gets no rail. */
    bool counts_interface;
    char state[16]; /* "active", "down", "init", ... */
    double values[RAIL_METRIC_COUNT];
};

/* Where its byte counts come from: "device" or "interface". */
const char *rail_counters_name(const struct rail *rail);

/* Orders by device, with numbers by their value, and then by port. */
int rail_compare(const struct rail *a, const struct rail *b);

/* The sum of the rail's known error counts, or unknown. */
double rail_errors(const struct rail *rail);
