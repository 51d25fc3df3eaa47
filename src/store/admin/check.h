/* Checks a whole store for damaged rows and inconsistent sums, for "jobgauge store check". */
#pragma once

#include "store/store.h"

struct check {
    double nodes, jobs, usages, values; /* how many were read */
    GPtrArray *problems;                /* sentences; at most a few of each kind */
};

/* Reads the whole store; call it in a transaction. The caller frees the problems. */
struct check check_store(store_t *store);
