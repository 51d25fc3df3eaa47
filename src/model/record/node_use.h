/* Compares the nodes of one run, by how much each used of what the job held there. */
#pragma once

#include "model/record/record.h"

enum use { USE_CPU, USE_MEMORY, USE_GPU, USE_COUNT };
extern const char *const use_names[USE_COUNT];

struct node_use {
    char *name;
    unsigned place; /* among the record's names of nodes, where those that were seen come first */
    bool seen;
    double uses[USE_COUNT]; /* ratios */
    double oom_kills;
};

/* Arrays of struct node_use, which own the names. The second has all of the record's nodes. */
GArray *node_uses_new(void);
GArray *node_uses_of(const struct record *record);

/* The node's likely peak of memory, divided by its limit there. */
double node_memory_use(const struct record *record, const struct job_usage *node);

/* Each is NULL if no node has the value. Of equals, it is the first. */
struct node_extremes {
    const struct node_use *least[USE_COUNT], *most[USE_COUNT];
    const struct node_use *out_of_memory; /* the one with the most kills */
    unsigned out_of_memory_count;
};
struct node_extremes node_extremes_of(const GArray *uses);

/* Of struct node_use: the nodes that were seen, with the highest use first, or by name for
 * USE_COUNT. Unknown uses come last either way. A node that ran out of memory is the fullest. */
GPtrArray *node_uses_sorted(const GArray *uses, enum use by, bool reversed);
