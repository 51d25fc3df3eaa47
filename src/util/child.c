#include "util/child.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/error.h"
#include "util/workers.h"

#define COMPLAINT_LIMIT 300
#define KILL_WAIT_MS 50
#define CANCEL_CHECK_MS 100

struct stuck_child {
    pid_t pid;
    char name[];
};

/* Children belong to the process, so the list of stuck ones does too. */
static GMutex stuck_lock;
static GSList *stuck_children;

/* An ignored SIGCHLD is inherited from whoever started us, and makes the kernel drop statuses. */
static void keep_exit_statuses(void)
{
    struct sigaction action;
    if (sigaction(SIGCHLD, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_DFL);
}

pid_t child_spawn(const char *const *argv, const int fds[3], char *const *environment,
                  GError **error)
{
    keep_exit_statuses();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        if (fds[i] < 0)
            posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0);
        else if (fds[i] != i)
            posix_spawn_file_actions_adddup2(&actions, fds[i], i);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    pid_t pid;
    int reason = posix_spawnp(&pid, argv[0], &actions, &attributes, (char *const *)argv,
                              environment ? environment : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (reason == 0)
        return pid;
    fail_as(error, reason == ENOENT ? ERROR_NOT_FOUND : ERROR_FAILED, "cannot run %s: %s", argv[0],
            g_strerror(reason));
    return -1;
}

static bool has_gone(pid_t pid)
{
    return waitpid(pid, NULL, WNOHANG) != 0;
}

void child_abandon(pid_t pid, const char *name)
{
    kill(-pid, SIGKILL);
    for (int waited = 0; waited < KILL_WAIT_MS; waited++) {
        if (has_gone(pid))
            return;
        g_usleep(1000);
    }
    size_t size = strlen(name) + 1;
    struct stuck_child *child = g_malloc(sizeof *child + size);
    child->pid = pid;
    memcpy(child->name, name, size);
    g_mutex_lock(&stuck_lock);
    stuck_children = g_slist_prepend(stuck_children, child);
    g_mutex_unlock(&stuck_lock);
}

bool child_is_stuck(const char *name)
{
    bool stuck = false;
    g_mutex_lock(&stuck_lock);
    for (GSList *link = stuck_children, *next; link; link = next) {
        next = link->next;
        struct stuck_child *child = link->data;
        if (has_gone(child->pid)) {
            stuck_children = g_slist_delete_link(stuck_children, link);
            g_free(child);
        } else if (strcmp(child->name, name) == 0) {
            stuck = true;
        }
    }
    g_mutex_unlock(&stuck_lock);
    return stuck;
}

struct run {
    const struct child_command *command;
    pid_t pid;
    struct pollfd pipes[2];
    GString *output, *complaint;
    int status;
};

static char **environment_with(const char *const *variables)
{
    char **environment = g_get_environ();
    for (; variables && *variables; variables++) {
        g_auto(GStrv) pair = g_strsplit(*variables, "=", 2);
        environment = pair[1] ? g_environ_setenv(environment, pair[0], pair[1], TRUE)
                              : g_environ_unsetenv(environment, pair[0]);
    }
    return environment;
}

static bool start(struct run *run, GError **error)
{
    int fds[3] = { -1, -1, -1 };
    for (int i = 0, ends[2]; i < 2 && pipe2(ends, O_CLOEXEC) == 0; i++) {
        run->pipes[i].fd = ends[0];
        fds[i + 1] = ends[1];
    }
    if (fds[2] < 0) {
        fail_with(error, "cannot run %s: %s", run->command->argv[0], g_strerror(errno));
    } else {
        g_auto(GStrv) environment = environment_with(run->command->variables);
        run->pid = child_spawn(run->command->argv, fds, environment, error);
        close(fds[2]);
    }
    if (fds[1] >= 0)
        close(fds[1]);
    return run->pid > 0;
}

static void drain(struct pollfd *pipe, GString *into, size_t limit)
{
    if (pipe->fd < 0 || !pipe->revents)
        return;
    char block[16384];
    ssize_t length = TEMP_FAILURE_RETRY(read(pipe->fd, block, sizeof block));
    if (length <= 0) {
        close(pipe->fd);
        pipe->fd = -1;
    } else if (into->len <= limit) {
        g_string_append_len(into, block, length);
    }
}

static bool collect(struct run *run, GError **error)
{
    const char *name = run->command->argv[0];
    double end = clock_steady() + run->command->deadline;
    for (;;) {
        bool closed = run->pipes[0].fd < 0 && run->pipes[1].fd < 0;
        if (closed && waitpid(run->pid, &run->status, WNOHANG) != 0)
            return true;
        double left = end - clock_steady();
        if (left <= 0 || workers_task_is_cancelled())
            return fail_as(error, ERROR_TIMEOUT, "%s gave no answer in %g s", name,
                           run->command->deadline);
        if (poll(run->pipes, 2, closed ? 1 : (int)fmin(ceil(left * 1000), CANCEL_CHECK_MS)) <= 0)
            continue;
        size_t limit = run->command->limit ?: CHILD_OUTPUT_LIMIT;
        drain(&run->pipes[0], run->output, limit);
        drain(&run->pipes[1], run->complaint, COMPLAINT_LIMIT);
        if (run->output->len > limit)
            return fail_as(error, ERROR_TOO_LARGE, "%s printed more than the limit of %zu MiB",
                           name, limit >> 20);
    }
}

static bool check_status(const struct run *run, GError **error)
{
    const char *name = run->command->argv[0];
    if (WIFSIGNALED(run->status))
        return fail_with(error, "%s was killed by signal %d", name, WTERMSIG(run->status));
    if (WEXITSTATUS(run->status) == 0 || (run->command->any_status && run->output->len > 0))
        return true;
    const char *reason = run->complaint->len ? run->complaint->str : run->output->str;
    int length = (int)MIN(strcspn(reason, "\n"), COMPLAINT_LIMIT);
    return fail_with(error, "%s ended with status %d%s%.*s", name, WEXITSTATUS(run->status),
                     length ? ": " : "", length, reason);
}

GString *child_run(const struct child_command *command, GError **error)
{
    const char *name = command->argv[0];
    if (child_is_stuck(name))
        return fail_null_as(error, ERROR_TIMEOUT, "an earlier %s is still stuck in the kernel",
                            name);
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GString) complaint = g_string_new(NULL);
    struct run run = { .command = command,
                       .pipes = { { .fd = -1, .events = POLLIN }, { .fd = -1, .events = POLLIN } },
                       .output = output,
                       .complaint = complaint };
    bool ended = start(&run, error) && collect(&run, error);
    for (int i = 0; i < 2; i++)
        if (run.pipes[i].fd >= 0)
            close(run.pipes[i].fd);
    if (!ended && run.pid > 0)
        child_abandon(run.pid, name);
    return ended && check_status(&run, error) ? g_steal_pointer(&output) : NULL;
}
