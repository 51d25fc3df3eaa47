/* What a scheduler's accounting says of one run of a job. */
#pragma once

#include "model/job.h"

/* These numbers are stored: add at the end only. */
enum verdict_value {
    VERDICT_ASKED, /* when the scheduler said so; set by the hub */
    VERDICT_START,
    VERDICT_END,    /* unknown while it runs */
    VERDICT_CPUS,   /* on all nodes, as the scheduler counts them */
    VERDICT_GPUS,   /* cards on all nodes: a MIG slice counts as its fraction; 0 for none */
    VERDICT_MEMORY, /* bytes on all nodes */
    VERDICT_EXIT_CODE,
    VERDICT_SIGNAL,
    VERDICT_SUSPENDED, /* seconds between start and end that the scheduler does not charge */
    /* How many GPUs it was given, each slice as one and shards as none. Unknown where the scheduler
     * has no count other than VERDICT_GPUS. */
    VERDICT_GPU_DEVICES,
    VERDICT_VALUE_COUNT
};

#define STATE_RUNNING "running"
#define STATE_ENDED "ended" /* and no scheduler has said how */
#define STATE_LOST "lost"   /* its node went silent */
/* Those three, and all that a scheduler can say. Ends with NULL. */
extern const char *const state_names[];

struct verdict {
    char *manager;
    struct job_identity is; /* id is spelled as in the cgroup's name; start is not used */
    char *state;            /* one of state_names */
    char *hosts;            /* a list for hosts_expand, or NULL */
    char *gpu_model;        /* the scheduler's name for it, or NULL */
    GPtrArray *host_names;  /* hosts, expanded by whoever builds a record from it; or NULL */
    double values[VERDICT_VALUE_COUNT];
};

struct verdict *verdict_new(void);
void verdict_free(struct verdict *verdict);
typedef struct verdict verdict_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(verdict_t, verdict_free)
