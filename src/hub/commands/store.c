/* "jobgauge store" backs up, checks, compacts or copies the database. */
#include "hub/commands/commands.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "hub/auth/agent_token.h"
#include "store/admin/check.h"
#include "store/admin/copy.h"
#include "store/admin/space.h"
#include "store/open.h"
#include "store/series/tsdb.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/log.h"
#include "util/number.h"
#include "util/text.h"
#include "util/units.h"

#define PROGRESS_SECONDS 5
#define PROBLEM_LIMIT 1000

static char *backup_path(const char *given)
{
    if (!g_file_test(given, G_FILE_TEST_IS_DIR))
        return g_strdup(given);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *name = g_date_time_format(now, "jobgauge-%Y%m%dT%H%M%SZ.db");
    return g_build_filename(given, name, NULL);
}

static bool back_up(const struct options *options, GError **error)
{
    g_autofree char *path = backup_path(options->operands[1]);
    g_autoptr(store_t) store = store_open_existing(options, error);
    g_autofree char *token = store ? agent_token_read(options) : NULL;
    if (!store || !copy_to_file(store, path, TOKEN_BACKUP_ROW, token, error))
        return false;
    printf("%s is backed up in %s\n", store->db->name, path);
    if (store->tsdb)
        printf("The series in %s are not part of it\n", tsdb_name(store->tsdb));
    return true;
}

static bool check(const struct options *options, GError **error)
{
    g_autoptr(store_t) store = store_open_existing(options, error);
    if (!store)
        return false;
    store_begin(store, STORE_READ);
    struct check found = check_store(store);
    g_autoptr(GPtrArray) problems = found.problems;
    for (unsigned i = 0; i < problems->len; i++) {
        g_autofree char *line = text_clean(problems->pdata[i], PROBLEM_LIMIT);
        puts(line);
    }
    fflush(stdout);
    if (!store_commit(store, error))
        return false;
    if (problems->len)
        return fail_with(error, "%s did not pass the check", store->db->name);
    printf("%s is sound: %.0f jobs on %.0f nodes", store->db->name, found.jobs, found.nodes);
    if (store->tsdb)
        printf(", and %s answers\n", tsdb_name(store->tsdb));
    else
        printf(", and %.0f values of series\n", found.values);
    return true;
}

static bool compact(const struct options *options, GError **error)
{
    g_autoptr(store_t) store = store_open_existing(options, error);
    if (!store || !store_take_alone(store, error))
        return false;
    double before = space_taken(store);
    if (!space_compact(store, error))
        return false;
    printf("%s took %s, and now takes %s\n", store->db->name, units_bytes(before).text,
           units_bytes(space_taken(store)).text);
    return true;
}

static void show_progress(const char *what, double done, double total)
{
    static double due;
    if (done < total && clock_steady() < due)
        return;
    due = clock_steady() + PROGRESS_SECONDS;
    log_info("%s: %.0f of %.0f", what, done, total);
}

static char *stamp_of(store_t *source, GError **error)
{
    g_autoptr(GPtrArray) tables = tables_list(source->db);
    /* Skip chunks, which never change unless nodes does, and meta, where the copy notes its
     * progress. */
    struct digest sum = copy_digest(source->db, tables, (const char *[]){ "meta", "chunks", NULL });
    return sql_take_error(source->db, error)
               ? g_strdup_printf("%" PRIx64 "%s", sum.hash, source->tsdb ? "" : " with series")
               : NULL;
}

static bool copy(const struct options *options, GError **error)
{
    if (!options->storage.database && !options->storage.tsdb)
        return fail_as(error, ERROR_USAGE, "name the target: --database, --tsdb or both");
    struct options embedded = *options;
    embedded.storage.database = NULL;
    g_autoptr(store_t) source = store_open_existing(&embedded, error);
    if (!source || !store_take_alone(source, error))
        return false;
    g_autoptr(store_t) target =
        options->storage.database ? store_open_as_target(options, error) : NULL;
    if (options->storage.database && (!target || !store_take_alone(target, error)))
        return false;
    g_autofree char *stamp = stamp_of(source, error);
    if (!stamp || (target && !copy_claim(target, source, stamp, error)))
        return false;
    if (source->tsdb) {
        struct copied_values values;
        if (!copy_series(source, stamp, show_progress, &values, error))
            return false;
        printf("%.0f values are in %s, as counted there\n", values.verified,
               tsdb_name(source->tsdb));
        if (values.too_old)
            printf("%.0f values are left out for their age; see --keep-series\n", values.too_old);
    }
    if (target) {
        double rows = copy_records(target, source, show_progress, error);
        if (!known(rows))
            return false;
        printf("%.0f rows are in %s, each compared with its source\n", rows, target->db->name);
    }
    printf("Set the hub to use the above. %s still has all that it had\n", source->db->name);
    return true;
}

bool store_command_run(const struct options *options, GError **error)
{
    static const struct {
        const char *name;
        unsigned words;
        bool (*run)(const struct options *options, GError **error);
    } actions[] = { { "backup", 2, back_up },
                    { "check", 1, check },
                    { "compact", 1, compact },
                    { "copy", 1, copy } };
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
        if (g_strv_length(options->operands) == actions[i].words &&
            strcmp(options->operands[0], actions[i].name) == 0)
            return actions[i].run(options, error);
    return fail_as(error, ERROR_USAGE, "say what to do: backup FILE, check, compact or copy");
}
