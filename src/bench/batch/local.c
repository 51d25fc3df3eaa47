#include "bench/batch/local.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/batch/process.h"
#include "util/clock.h"
#include "util/text.h"

#define PLAIN_PROGRESS_SECONDS 60

/* The signals that local_wait handles. One that is ignored, as under nohup, stays ignored. */
static sigset_t awaited_signals(void)
{
    static const int stops[] = { SIGINT, SIGTERM, SIGHUP };
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(stops); i++) {
        struct sigaction action;
        if (sigaction(stops[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, stops[i]);
    }
    return set;
}

/* Runs in the child, in the benchmark's folder. */
static void enter_job(void *data)
{
    char *const *streams = data;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    for (int i = 0; i < 2; i++) {
        int fd = open(streams[i], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        if (fd < 0 || dup2(fd, STDOUT_FILENO + i) < 0)
            _exit(EXIT_FAILURE);
    }
}

static char *stream_name(const benchmark *one, const char *stream)
{
    const char *stem = text_last_component(one->setup.job_name ?: one->setup.name ?: "bench");
    return g_strconcat(stem, ".", stream, "." LOCAL_HOST, NULL);
}

GPid local_start(benchmark *one, GError **error)
{
    g_autofree char *out = stream_name(one, "out"), *err = stream_name(one, "err");
    const char *argv[] = { "/bin/bash", JOB_SCRIPT, NULL };
    sigset_t signals = awaited_signals();
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    GPid process;
    if (!g_spawn_async(one->path, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, enter_job,
                       (char *[]){ out, err }, &process, error)) {
        sigprocmask(SIG_UNBLOCK, &signals, NULL);
        return 0;
    }
    queue_note_job(one, LOCAL_HOST, NULL, process);
    return process;
}

static void show_progress(const benchmark *one, const char *label, int seconds)
{
    bool terminal = isatty(STDOUT_FILENO);
    if (!terminal && seconds % PLAIN_PROGRESS_SECONDS != 0)
        return;
    printf("%s%s: running, %d:%02d of up to %d min%s", terminal ? "\r" : "", label, seconds / 60,
           seconds % 60, one->setup.time, terminal ? "\033[K" : "\n");
    fflush(stdout);
}

static void cancel_own(benchmark *one)
{
    g_autoptr(queue) jobs = queue_new();
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    g_ptr_array_add(own, one);
    g_ptr_array_unref(queue_cancel(jobs, own));
}

/* Ranks may outlive the script, and would slow down the next benchmark. */
static void end_group(GPid process)
{
    double end = clock_steady() + GRACE_SECONDS;
    for (int signal = SIGTERM; kill(-process, signal) == 0 && signal != SIGKILL; g_usleep(20000))
        signal = clock_steady() < end ? 0 : SIGKILL;
}

bool local_wait(benchmark *one, GPid process, const char *label)
{
    sigset_t signals = awaited_signals();
    double start = clock_steady(), limit = 60.0 * (one->setup.time + SPARE_MINUTES);
    bool interrupted = false;
    for (int shown = -1; waitpid(process, NULL, WNOHANG) == 0;) {
        int seconds = (int)(clock_steady() - start);
        if (seconds != shown)
            show_progress(one, label, shown = seconds);
        int signal = sigtimedwait(&signals, NULL, &(struct timespec){ .tv_nsec = 500000000 });
        if (signal > 0 && signal != SIGCHLD) {
            interrupted = true;
            cancel_own(one);
        }
        if (interrupted || (one->setup.time && seconds > limit))
            process_stop(benchmark_job(one), NULL);
    }
    end_group(process);
    if (isatty(STDOUT_FILENO))
        fputs("\r\033[K", stdout);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    return !interrupted;
}
