/* Finds and loads hosts. A host is a job-script template, with what is known about its nodes. */
#pragma once

#include "bench/template/template.h"

#include <stdbool.h>

struct host_facts {
    int physical_cores, logical_cores; /* 0: as on this machine */
    int gpus;                          /* what --gpu asks for on each node; 0 if unknown */
    int most_gpus;                     /* 0 if unknown */
    const char *const *gpu_types;      /* NULL: any */
    const char *launcher;
};

typedef struct host {
    char *name, *text;
    char *file; /* NULL for a built-in one */
    template *parsed;
    struct host_facts facts;
} host;

/* Looks in MDBenchmark's search path first, and then among the built-in hosts. */
host *host_load(const char *name, GError **error);
void host_free(host *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(host, host_free)

/* The names of all hosts, sorted. */
GPtrArray *host_names(void);

/* By this machine's name, then by the batch system on PATH, and otherwise "local". */
char *host_guess(GError **error);

/* The cores that this process may use. */
void host_count_own_cores(int *physical, int *logical);
