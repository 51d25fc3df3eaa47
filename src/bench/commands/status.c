/* The commands "bench status" and "bench cancel". */
#include <stdio.h>

#include "bench/commands/commands.h"
#include "bench/outcome.h"
#include "bench/view/report.h"
#include "bench/view/summary.h"
#include "term/table.h"
#include "util/error.h"
#include "util/foreach.h"
#include "util/program.h"
#include "util/text.h"

struct given {
    char *directory;
    bool yes;
};

static bool print_states(const GPtrArray *benchmarks, queue *jobs, GError **error)
{
    g_autoptr(table) rows = table_new();
    POINTERS_FOREACH (benchmark, one, benchmarks) {
        outcome_read(one, jobs);
        table_add(rows, "Benchmark", 0, one->path);
        table_add(rows, "Job", TABLE_NUMBER, json_get_text(benchmark_job(one), "id"));
        table_add(rows, "State", 0, benchmark_states[one->state]);
    }
    g_autoptr(GString) out = g_string_new(NULL);
    table_write_framed(rows, out);
    report_write_reasons(benchmarks, out);
    report_write_counts(benchmarks, out);
    return program_print(out, error);
}

static bool status(void *options, GError **error)
{
    const struct given *given = options;
    g_autoptr(GPtrArray) benchmarks = benchmarks_find(given->directory, error);
    g_autoptr(queue) jobs = queue_new();
    return benchmarks && print_states(benchmarks, jobs, error);
}

static bool cancel(void *options, GError **error)
{
    const struct given *given = options;
    g_autoptr(GPtrArray) benchmarks = benchmarks_find(given->directory, error);
    if (!benchmarks)
        return false;
    g_autoptr(queue) jobs = queue_new();
    /* A job whose engine is done is about to end, and its result is good. */
    g_autoptr(GPtrArray) unfinished = g_ptr_array_new();
    POINTERS_FOREACH (benchmark, one, benchmarks) {
        outcome_read(one, jobs);
        if (one->state != STATE_FINISHED)
            g_ptr_array_add(unfinished, one);
    }
    g_autoptr(GPtrArray) live = outcome_select_live(jobs, unfinished);
    if (live->len == 0) {
        puts("No benchmark has a job that is known to be queued or running.");
        return true;
    }
    if (!print_states(live, jobs, error) || (!given->yes && !confirm("Cancel these jobs?", error)))
        return false;
    g_autoptr(GPtrArray) staying = queue_cancel(jobs, live);
    unsigned ended = live->len - staying->len;
    printf("Cancelled %u job%s.\n", ended, plural(ended));
    return staying->len == 0 ||
           fail_with(error, "%u job%s could not be ended", staying->len, plural(staying->len));
}

static const struct setting status_rows[] = { { DIRECTORY_OPTION }, { 0 } };
static const struct setting cancel_rows[] = { { DIRECTORY_OPTION }, { YES_OPTION }, { 0 } };

const struct bench_command bench_status = {
    { "bench status", NULL, "Show each benchmark's job and state", "--directory protein", NULL },
    .rows = status_rows,
    .size = sizeof(struct given),
    .run = status,
};

const struct bench_command bench_cancel = {
    { "bench cancel", NULL, "End the jobs that are queued or running", "--directory protein",
      NULL },
    .rows = cancel_rows,
    .size = sizeof(struct given),
    .run = cancel,
};
