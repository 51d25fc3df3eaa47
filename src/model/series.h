/* The time series that are kept for jobs, nodes and the cluster. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "model/metric.h"

/* The series that code refers to. A row of the catalogue can add one by the next free number. The
 * numbers are sent and stored, so they never change. */
enum series_id {
    /* Of a job on a node. Rates are means since the sample before. */
    SERIES_CPUS_BUSY,
    SERIES_MEMORY_USED,
    SERIES_GPU_UTILIZATION, /* device: the GPU's label */
    SERIES_GPU_MEMORY_USED,
    SERIES_READ_RATE, /* by its processes' calls where known, and else from local disks */
    SERIES_WRITE_RATE,
    SERIES_POWER,
    /* Of a node. It also has all of the above, except the read and write rates. */
    SERIES_TRANSMIT_RATE, /* device: "mlx5_0:1"; also of a job that has its node alone */
    SERIES_RECEIVE_RATE,
    SERIES_CPUS_HELD,
    SERIES_MEMORY_HELD,
    SERIES_GPUS_HELD,
    /* Of the cluster. It also has SERIES_POWER and the busy, used and held series above. */
    SERIES_GPUS_BUSY,
    SERIES_CPUS_TOTAL,
    SERIES_MEMORY_TOTAL,
    SERIES_GPUS_TOTAL,
    SERIES_LIMIT = 32
};

/* The row that declares a series, or NULL for a number that this release does not know. */
const struct metric *series_metric(uint64_t series);

/* SERIES_LIMIT if there is none. */
unsigned series_named(const char *name);

/* Whether the whole of a job's series is the mean over its nodes and devices, and not their sum. */
static inline bool series_is_mean(const struct metric *metric)
{
    return metric->unit == UNIT_RATIO || metric->kind == METRIC_MEAN;
}

#define SERIES_DEVICE_SIZE 32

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
