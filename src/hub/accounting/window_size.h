/* Chooses how much of a scheduler's history to ask for in one query. The window grows while the
 * answers are quick and short, and shrinks when they are not. */
#pragma once

#include "scheduler/accounting.h"

struct window_size {
    double seconds;
    double ceiling; /* half of the last window that was too large */
};

struct window_size window_size_new(void);

/* After an answer that took this many seconds. */
void window_size_adapt(struct window_size *window_size, const struct accounting_query *query,
                       const struct accounting_answer *answer, double took);

/* After a failure. False unless a shorter window is worth a try. */
bool window_size_shrink(struct window_size *window_size, const struct accounting_query *query,
                        const GError *error);
