#include "hub/accounting/window_size.h"

#include "util/error.h"

#define SHORTEST 30.0
#define FIRST 3600.0
#define LONGEST (64 * 86400.0)
#define FACTOR 4
#define MANY_RUNS 20000

struct stride stride_new(void)
{
    return (struct stride){ FIRST, LONGEST };
}

void stride_adapt(struct stride *stride, const struct accounting_query *query,
                  const struct accounting_answer *answer, double took)
{
    double window = query->until - query->since;
    /* The running jobs are as many for any window. */
    double runs = query->with_running ? 0 : answer->verdicts->len;
    double load = fmax(runs / MANY_RUNS, took / (query->deadline / 2));
    if (answer->forgets)
        stride->seconds = INFINITY;
    else if (load > 1)
        stride->seconds = fmax(floor(window / 2), SHORTEST);
    else if (load * FACTOR < 1 && window >= stride->seconds)
        stride->seconds *= FACTOR;
    if (!answer->forgets)
        stride->seconds = fmin(stride->seconds, stride->ceiling);
}

bool stride_shrink(struct stride *stride, const struct accounting_query *query, const GError *error)
{
    double window = fmin(query->until - query->since, LONGEST);
    if (!(error_is(error, ERROR_TIMEOUT) || error_is(error, ERROR_TOO_LARGE)) || window <= SHORTEST)
        return false;
    stride->ceiling = fmax(floor(window / 2), SHORTEST);
    stride->seconds = fmax(floor(window / FACTOR), SHORTEST);
    return true;
}
