/* Where time series are kept. */
#pragma once

#include "format/wire/message.h"
#include "store/store.h"

/* Sums over all nodes are the readings of this one. */
#define CLUSTER_NODE 0

struct series_source {
    int64_t node;
    uint64_t owner; /* a part's key, or 0 for the node itself */
    double step;    /* an engine may sum up such stretches of time, up to until; or 0 */
};

/* A reading stands for the interval that ends at its time. */
struct series_point {
    double time, interval;
    struct reading reading;
    double peak; /* of the points that it sums up, if it does */
};
typedef void series_visit(const struct series_point *point, void *data);

struct series_engine {
    /* Keeps the readings of a dated sample and of its parts. previous is the time of the node's
     * sample before, or unknown. */
    void (*append)(store_t *store, int64_t node, const struct message *sample, double previous);
    /* Visits the points from since to until, each series' in order of time. */
    void (*read)(store_t *store, struct series_source source, double since, double until,
                 series_visit *visit, void *data);
    /* Drops some of what is older, and returns whether more remains. */
    bool (*expire)(store_t *store, double before);
    /* Ends the series of a node's last sample that the next message, which is dated, does not go on
     * with; all of them if that is NULL. May be NULL. */
    void (*retire)(store_t *store, const struct message *last, const struct message *next);
};

extern const struct series_engine series_in_sql, series_in_tsdb;

/* Visits all that the database holds of a node and its parts, each series in order of time. */
typedef void owned_visit(uint64_t owner, const struct series_point *point, void *data);
void series_in_sql_each(store_t *store, int64_t node, owned_visit *visit, void *data);
