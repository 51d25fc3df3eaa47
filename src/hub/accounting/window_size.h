/* How long a window of a scheduler's history is asked for at once. It grows while the answers are
 * quick and short, and shrinks when they are not. */
#pragma once

#include "scheduler/accounting.h"

struct window_size {
    double seconds;
    double ceiling; /* below what has once been too much */
};

struct window_size window_size_new(void);

/* After an answer that took this many seconds. */
void window_size_adapt(struct window_size *window_size, const struct accounting_query *query,
                       const struct accounting_answer *answer, double took);

/* After a failure. False unless a shorter window is worth a try. */
bool window_size_shrink(struct window_size *window_size, const struct accounting_query *query,
                        const GError *error);
