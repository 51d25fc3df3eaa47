/* Keeps the summary of a large array as a tree, in the table array_blocks. A leaf sums up a block
 * of indexes, and any other block its children. A least or a most cannot be taken back out of a
 * summary, so a change discards the blocks above the element, and only those are made again.
 *
 * A reader makes what is missing for itself. So it never sees an element that has since started,
 * ended or been corrected as it was before. */
#pragma once

#include "store/jobs/elements.h"

struct array_tree {
    int64_t id; /* its row in the table arrays */
    struct array_key key;
    struct array_span span;
};

/* Unless they are asked for, its spreads may be incomplete. */
struct array_part *array_tree_read(store_t *store, const struct array_tree *tree, bool spreads);

/* Notes a change of the element with this index. If only the figures of a running one have moved
 * on, it counts only every so often. */
void array_tree_touch(store_t *store, const struct array_tree *tree, double index, bool runs_on);

/* Adds the blocks of a new tree, none of them made yet. */
void array_tree_plant(store_t *store, const struct array_tree *tree,
                      const struct elements *elements);

/* Makes and stores what is missing, until the deadline on the steady clock. */
void array_tree_mend(store_t *store, const struct array_tree *tree, double deadline);

void array_tree_remove(store_t *store, int64_t id);
