#include "cli/serve/member.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/error.h"
#include "util/log.h"
#include "util/program.h"

static bool become(const struct passwd *user)
{
    setenv("HOME", user->pw_dir, 1);
    setenv("USER", user->pw_name, 1);
    setenv("LOGNAME", user->pw_name, 1);
    unsetenv("XDG_CONFIG_HOME");
    return initgroups(user->pw_name, user->pw_gid) == 0 && setgid(user->pw_gid) == 0 &&
           setuid(user->pw_uid) == 0;
}

/* The program is passed as a descriptor, since the new user may have no access to its folder. */
G_GNUC_NORETURN static void run(int program, char **argv, const struct passwd *user, int log_fd,
                                pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    dup2(log_fd, STDERR_FILENO);
    /* The user is changed first, because that clears PR_SET_PDEATHSIG. */
    if ((!user || become(user)) && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent)
        fexecve(program, argv, environ);
    log_info("cannot run %s: %s", *argv, g_strerror(errno));
    _exit(EXIT_FAILURE);
}

void member_set(struct member *self, const char *name, const char *value)
{
    g_hash_table_insert(self->options, (char *)name, g_strdup(value));
}

bool member_start(struct member *self, const struct passwd *user, int log_fd, GError **error)
{
    g_auto(GStrv) argv = g_new0(char *, g_hash_table_size(self->options) + 2);
    char **word = argv;
    *word++ = g_strconcat("jobgauge-", self->name, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->options);
    for (void *name, *text; g_hash_table_iter_next(&each, &name, &text);)
        *word++ = g_strconcat("--", name, text ? "=" : NULL, text, NULL);
    g_autofree char *path = program_beside(argv[0]);
    int program = open(path, O_PATH | O_CLOEXEC);
    if (program < 0)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer does not see g_auto
        return fail_with(error, "cannot run %s: %s; is it installed?", path, g_strerror(errno));
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        run(program, argv, user, log_fd, parent);
    int cause = errno;
    close(program);
    self->pid = MAX(pid, 0);
    return pid > 0 || fail_with(error, "cannot start the %s: %s", self->name, g_strerror(cause));
}

bool member_reap(struct member *self)
{
    if (!self->pid || waitpid(self->pid, &self->status, WNOHANG) == 0)
        return false;
    self->pid = 0;
    return true;
}

void member_signal(const struct member *self, int number)
{
    if (self->pid)
        kill(self->pid, number);
}
