/* The time series that are kept for jobs, nodes and the cluster. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "model/catalogue.h"

/* The row that declares a series, or NULL for a number that this release does not know. */
const struct metric *series_metric(uint64_t series);

/* SERIES_LIMIT if there is none. */
unsigned series_named(const char *name);

/* Whether the whole of a job's series is the mean over its nodes and devices, and not their sum. */
static inline bool series_is_mean(const struct metric *metric)
{
    return metric->unit == UNIT_RATIO || metric->kind == METRIC_MEAN;
}

/* One series' value in a sample. An unknown value has no reading. */
struct reading {
    uint64_t series; /* enum series_id, or a later agent's addition to it */
    double value;
    char device[SERIES_DEVICE_SIZE]; /* or empty */
};

/* Adds to an array of struct reading, unless the value is unknown. device may be NULL. */
void readings_add(GArray *readings, enum series_id series, const char *device, double value);

/* Unknown if there is none. */
double readings_find(const GArray *readings, enum series_id series, const char *device);
