#pragma once

#include "store/store.h"

struct check {
    double nodes, jobs, usages, values; /* that were read */
    GPtrArray *problems;               /* sentences; at most a few of each kind */
};

/* Reads everything, in a transaction. Free the problems. */
struct check check_store(store_t *store);
