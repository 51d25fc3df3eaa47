#include "bench/batch/process.h"

#include <errno.h>
#include <signal.h>

#include "util/clock.h"
#include "util/error.h"
#include "util/number.h"
#include "util/proc_stat.h"

/* The process's start, in ticks since boot. It tells the process from a later one with its pid. */
static double start_of(GPid process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", process);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return proc_stat_state(text) == 'Z' ? UNKNOWN : proc_stat_field(text, PROC_START_TICKS);
}

void process_note(json_t *job, GPid process)
{
    json_object_set_new(job, "machine", json_text(g_get_host_name()));
    json_object_set_new(job, "process", json_integer(process));
    json_object_set_new(job, "process_start", json_measure(start_of(process)));
}

static GPid live_process(const json_t *job)
{
    double process = json_get_measure(job, "process");
    bool alive = process > 1 && process < INT_MAX &&
                 start_of((GPid)process) == json_get_measure(job, "process_start");
    return alive ? (GPid)process : 0;
}

bool process_check_reachable(const json_t *job, GError **error)
{
    const char *machine = json_get_text(job, "machine");
    return g_strcmp0(machine, g_get_host_name()) == 0 ||
           fail_with(error, "it runs on %s; cancel it there", machine ?: "another machine");
}

bool process_is_alive(const json_t *job)
{
    return live_process(job) != 0;
}

bool process_stop(const json_t *job, GError **error)
{
    GPid process = live_process(job);
    if (process && kill(-process, SIGTERM) != 0)
        return fail_with(error, "cannot stop process %d: %s", process, g_strerror(errno));
    double end = clock_steady() + GRACE_SECONDS;
    while (live_process(job) && clock_steady() < end)
        g_usleep(20000);
    if (live_process(job))
        kill(-process, SIGKILL);
    return true;
}
