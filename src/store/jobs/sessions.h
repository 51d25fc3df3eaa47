/* Reads the table parts, which has one row for each session of a job's usage on a node. */
#pragma once

#include "model/job_usage/job_usage.h"
#include "store/store.h"

struct session {
    int64_t row, node;
    struct job_usage *usage; /* with its node's name, and as of that node's latest sample */
};

/* Of struct session: a run's sessions, sorted by node, then by key, then by time. */
GArray *sessions_load(store_t *store, int64_t job);

/* Only those on one node, and only a few of any. */
GArray *sessions_load_on(store_t *store, int64_t job, const char *node);
GArray *sessions_load_few(store_t *store, int64_t job);

/* Decodes the data column of one row. The node's name is not set. */
struct job_usage *session_decode(store_t *store, int64_t node, struct sql_value data);

/* Whether the two are sessions of the same job usage. */
static inline bool session_continues(const struct session *later, const struct session *earlier)
{
    return later->node == earlier->node && later->usage->key == earlier->usage->key;
}
