/* The rows of the table parts: one for each watch of a part. */
#pragma once

#include "model/job_usage/job_usage.h"
#include "store/store.h"

struct session {
    int64_t row, node;
    struct job_usage *usage; /* with its node's name, and as of that node's latest sample */
};

/* Of struct watch: a run's, by node and part, and each part's in order of time. */
GArray *watches_load(store_t *store, int64_t job);

/* From the data of one row. Its node is not named. */
struct job_usage *session_decode(store_t *store, int64_t node, struct sql_value data);

/* Whether the two are of one part. */
static inline bool session_continues(const struct session *later, const struct session *earlier)
{
    return later->node == earlier->node && later->usage->key == earlier->usage->key;
}
