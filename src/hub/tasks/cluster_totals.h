/* The cluster's sums over the nodes that are not silent. Taking it reads every node, so it is kept
 * for a time in proportion to what it cost. */
#pragma once

#include "format/wire/message.h"
#include "store/store.h"

typedef struct census {
    double taken, cost; /* on the steady clock; seconds */
    unsigned nodes, silent_nodes, parts, managers;
    double interval;      /* the shortest of any node */
    GArray *resources;    /* of struct message_resource */
    GArray *readings;     /* of the cluster's series */
    GArray *mig_profiles; /* of struct mig_profile */
    int references;
} census_t;
void census_unref(census_t *census);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(census_t, census_unref)

struct census_cache *census_cache_new(void);
void census_cache_free(struct census_cache *cache);

/* How many times its cost a census may be old. */
enum census_age { CENSUS_FRESH = 20, CENSUS_OLD = 400 };

/* Any thread may call this. */
census_t *census_get(struct census_cache *cache, store_t *store, enum census_age age);

/* For counters that must never fall: the highest value that was ever given under this name. */
double census_highest(struct census_cache *cache, const char *name, double value);
