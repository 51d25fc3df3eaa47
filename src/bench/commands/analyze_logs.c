/* "bench analyze LOG...": reports the speed in engines' log files, with no benchmark folder. */
#include <sys/stat.h>

#include "bench/commands/commands.h"
#include "bench/outcome.h"
#include "bench/results.h"
#include "bench/view/report.h"
#include "term/table.h"
#include "util/error.h"
#include "util/log.h"
#include "util/number.h"
#include "util/program.h"
#include "util/text.h"

/* A file that cannot be read still gets its row, so that rows and arguments stay in step. */
static json_t *read_log(const char *path, unsigned *unread)
{
    struct engine_log log;
    struct stat status;
    g_autoptr(GError) error = NULL;
    bool exists = stat(path, &status) == 0;
    const char *state = NULL, *reason = "it is no log of GROMACS, NAMD, LAMMPS or AMBER";
    if (!engine_log_read(&log, path, NULL, &error)) {
        reason = error->message;
        log_warning("%s%s", reason,
                    exists && S_ISDIR(status.st_mode) ? "; give a folder with -d" : "");
        ++*unread;
    } else if (log.engine) {
        state = benchmark_states[outcome_of_log(&log, exists ? status.st_mtime : UNKNOWN, &reason)];
    }
    g_autofree char *file = g_utf8_make_valid(path, -1);
    g_autofree char *why = reason ? g_utf8_make_valid(reason, -1) : NULL;
    return json_pack("{sososososososo}", "file", json_text(file), "engine",
                     json_text(log.engine ? log.engine->name : NULL), "state", json_text(state),
                     "ns_per_day", speed_json(log.ns_per_day), "steps_per_second",
                     speed_json(log.steps_per_second), "cores", json_measure(log.cores), "reason",
                     json_text(why));
}

static void write_table(const json_t *rows, GString *out)
{
    g_autoptr(table) logs = table_new();
    size_t i;
    const json_t *row;
    json_array_foreach (rows, i, row) {
        g_autofree char *speed = report_speed(json_get_measure(row, "ns_per_day"));
        table_add(logs, "Log", 0, json_get_text(row, "file"));
        table_add(logs, "Engine", 0, json_get_text(row, "engine"));
        table_add(logs, "State", 0, json_get_text(row, "state"));
        table_add(logs, "ns/day", TABLE_NUMBER, speed);
        table_add_count(logs, "# cores", 0, json_get_measure(row, "cores"));
        table_add(logs, "Note", 0, json_get_text(row, "reason"));
    }
    table_write_framed(logs, out);
}

bool analyze_logs(char **paths, bool json, GError **error)
{
    g_autoptr(json_t) rows = json_array();
    unsigned unread = 0;
    for (; *paths; paths++)
        json_array_append_new(rows, read_log(*paths, &unread));
    g_autoptr(GString) out = g_string_new(NULL);
    if (json) {
        json_append(out, json_incref(rows), JSON_INDENT(1));
        g_string_append_c(out, '\n');
    } else {
        write_table(rows, out);
    }
    return program_print(out, error) &&
           (!unread || fail_with(error, "%u file%s could not be read", unread, plural(unread)));
}
