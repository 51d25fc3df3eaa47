#include "hub/import.h"

#include <stdio.h>
#include <unistd.h>

#include "hub/accountant.h"
#include "scheduler/accounting.h"
#include "util/clock.h"
#include "util/dates.h"
#include "util/error.h"
#include "util/log.h"

#define DAY 86400.0
/* Windows grow while they bring fewer jobs than this. */
#define FEW_JOBS 10000
#define LONGEST_WINDOW (64 * DAY)
#define PAUSE_MICROSECONDS 20000

struct import {
    store_t *store;
    GTimeZone *zone;
    double since, until;
    unsigned listed, news;
};

static bool store_all(struct import *import, GPtrArray *verdicts, GError **error)
{
    for (unsigned index = 0; index < verdicts->len;) {
        /* A running hub needs its turn to write. */
        if (index)
            g_usleep(PAUSE_MICROSECONDS);
        store_begin(import->store, STORE_WRITE);
        import->news += accountant_store_some(import->store, verdicts, &index);
        if (!store_commit(import->store, error))
            return false;
    }
    import->listed += verdicts->len;
    return true;
}

static bool import_from(struct import *import, const struct manager *manager, GError **error)
{
    const struct options *options = import->store->options;
    struct accounting_query query = { .until = import->since,
                                      .deadline = options->scheduler_deadline };
    double window = DAY;
    while (query.until < import->until) {
        query.since = query.until;
        query.until = fmin(query.since + window, import->until);
        query.with_running = query.until == import->until;
        g_autoptr(GPtrArray) verdicts = accountant_ask(manager, &query, options->cluster, error);
        if (!verdicts || !store_all(import, verdicts, error))
            return false;
        window =
            verdicts->len < FEW_JOBS ? fmin(2 * window, LONGEST_WINDOW) : fmax(window / 2, DAY);
        if (isatty(STDERR_FILENO))
            log_info("%s: up to %s, %u runs", manager->title,
                     dates_format(query.until, import->zone, DATE_MINUTE).text, import->listed);
    }
    return true;
}

static bool read_period(struct import *import, const struct hub_options *options, GError **error)
{
    double now = clock_wall();
    struct span since, until;
    if (!options->since)
        return fail_as(error, ERROR_USAGE, "say how far back to go, such as --since 90d");
    if (!dates_parse(options->since, import->zone, now, &since, error) ||
        !dates_parse(options->until ?: "now", import->zone, now, &until, error))
        return false;
    import->since = floor(since.start);
    import->until = ceil(fmin(until.start, now));
    return import->since < import->until ||
           fail_as(error, ERROR_USAGE, "--since must be earlier than --until and than now");
}

bool import_run(const struct options *options, GError **error)
{
    g_autoptr(GTimeZone) zone = dates_zone(options->hub.time_zone, error);
    struct import import = { .zone = zone };
    if (!zone || !read_period(&import, &options->hub, error))
        return false;
    g_autoptr(store_t) store = import.store = store_open(options, error);
    if (!store)
        return false;
    bool found = false;
    for (const struct manager *const *manager = managers; *manager; manager++) {
        g_autoptr(GError) cause = NULL;
        if ((*manager)->accounting && import_from(&import, *manager, &cause))
            found = true;
        else if (cause && !error_is(cause, ERROR_NOT_FOUND))
            return fail_with(error, "%s; what was loaded so far is kept", cause->message);
    }
    if (!found)
        return fail_with(error, "found no scheduler to ask: neither sacct nor bjobs is on PATH");
    printf("%u runs listed, %u of them new or changed, in %s\n", import.listed, import.news,
           store->db->name);
    return true;
}
