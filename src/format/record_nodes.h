/* The nodes of a record as JSON: their names, one page of their figures, and the extremes. */
#pragma once

#include "model/record/node_use.h"
#include "util/json.h"

struct node_page {
    enum use sort; /* see node_uses_sorted */
    bool reversed;
    unsigned offset, limit;
};

/* Gives the job's usage on a node that was seen, which the caller frees; or NULL. */
typedef struct job_usage *node_loader(const struct node_use *node, const void *source);
/* Its source is a record that has its nodes. */
node_loader record_nodes_copy;

/* The first so many names. */
json_t *record_nodes_names(const GArray *uses, unsigned limit);

/* Sets by_node, next_node_offset, extremes and extreme_nodes. */
void record_nodes_put(json_t *record, const GArray *uses, const struct node_page *page,
                      node_loader *load, const void *source);
