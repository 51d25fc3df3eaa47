#include "hub/accounting/window_size.h"

#include "util/error.h"

#define SHORTEST 30.0
#define FIRST 3600.0
#define LONGEST (64 * 86400.0)
#define FACTOR 4
#define MANY_RUNS 20000

struct window_size window_size_new(void)
{
    return (struct window_size){ FIRST, LONGEST };
}

void window_size_adapt(struct window_size *window_size, const struct accounting_query *query,
                       const struct accounting_answer *answer, double took)
{
    double window = query->until - query->since;
    /* A shorter window would list as many running jobs, so such an answer's size is ignored. */
    double runs = query->with_running ? 0 : answer->entries->len;
    double load = fmax(runs / MANY_RUNS, took / (query->deadline / 2));
    if (answer->forgets)
        window_size->seconds = INFINITY;
    else if (load > 1)
        window_size->seconds = fmax(floor(window / 2), SHORTEST);
    else if (load * FACTOR < 1 && window >= window_size->seconds)
        window_size->seconds *= FACTOR;
    if (!answer->forgets)
        window_size->seconds = fmin(window_size->seconds, window_size->ceiling);
}

bool window_size_shrink(struct window_size *window_size, const struct accounting_query *query,
                        const GError *error)
{
    double window = fmin(query->until - query->since, LONGEST);
    if (!(error_is(error, ERROR_TIMEOUT) || error_is(error, ERROR_TOO_LARGE)) || window <= SHORTEST)
        return false;
    window_size->ceiling = fmax(floor(window / 2), SHORTEST);
    window_size->seconds = fmax(floor(window / FACTOR), SHORTEST);
    return true;
}
