/* How long a window of a scheduler's history is asked for at once. It grows while the answers are
 * quick and short, and shrinks when they are not. */
#pragma once

#include "scheduler/accounting.h"

struct stride {
    double seconds;
    double ceiling; /* below what has once been too much */
};

struct stride stride_new(void);

/* After an answer that took this many seconds. */
void stride_adapt(struct stride *stride, const struct accounting_query *query,
                  const struct accounting_answer *answer, double took);

/* After a failure. False unless a shorter window is worth a try. */
bool stride_shrink(struct stride *stride, const struct accounting_query *query,
                   const GError *error);
