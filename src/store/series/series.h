/* The interface to time series, which are kept in the SQL database or in a time-series server. */
#pragma once

#include "format/wire/message.h"
#include "store/series/point.h"
#include "store/store.h"

/* The node id under which the sums over all nodes are stored. */
#define CLUSTER_NODE 0

struct series_source {
    int64_t node;
    uint64_t owner; /* a job usage's key, or 0 for the node itself */
    double step;    /* seconds that an engine may aggregate into a point, back from until; or 0 */
};

/* One of a job's usages, as a source of series. */
struct job_source {
    int64_t node;
    uint64_t owner;
    const char *name;       /* of the node */
    double first_seen, end; /* its samples lie between these */
    bool ended;             /* its end was seen, so no more samples will come */
    unsigned lane;          /* a node's sources in one lane ran one after the other */
};

typedef void series_sum_visit(const struct series_point *sum, double count, void *data);

struct series_engine {
    /* Stores the readings of a dated sample and of its job usages. previous is the time of the
     * node's previous sample, or unknown. */
    void (*append)(store_t *store, int64_t node, const struct message *sample, double previous);
    /* Visits the points from since to until, each series' in order of time. */
    void (*read)(store_t *store, struct series_source source, double since, double until,
                 series_visit *visit, void *data);
    /* Drops some of what is older, and returns whether more remains. */
    bool (*expire)(store_t *store, double before);
    /* Ends those series of a node's last sample that the next message, which is dated, does not
     * continue; all of them if next is NULL. This function pointer may be NULL. */
    void (*retire)(store_t *store, const struct message *last, const struct message *next);
    /* Visits sums over the sources' nodes and devices, each with the count of series in it. Several
     * may come for one step. NULL for an engine that is as quick in reading them one by one. */
    void (*read_sums)(store_t *store, const GArray *sources, double since, double until,
                      double step, series_sum_visit *visit, void *data);
    /* What was appended can be read after this many seconds. */
    double delay;
};

extern const struct series_engine series_in_sql, series_in_tsdb;

/* Visits all the points of a node and its job usages in the database, each series in time order. */
typedef void owned_visit(uint64_t owner, const struct series_point *point, void *data);
void series_in_sql_each(store_t *store, int64_t node, owned_visit *visit, void *data);
