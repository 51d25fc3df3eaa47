#include "cli/run/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

void die_with(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        raise(SIGKILL);
}

/* Overwrites argv in place, which works because the kernel lays the strings out back to back. */
static void set_title(const char *title, char **argv)
{
    char *first = program_invocation_name, *end = strchr(argv[g_strv_length(argv) - 1], '\0');
    memset(first, 0, end - first);
    g_strlcpy(first, title, end - first);
    prctl(PR_SET_NAME, title);
}

bool helper_fork(struct helper *helper, const char *title, char **argv)
{
    *helper = (struct helper){ .channel = -1 };
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t parent = getpid(), pid = fork();
    close(ends[pid != 0]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    *helper = (struct helper){ pid, ends[pid == 0] };
    if (pid == 0) {
        die_with(parent);
        set_title(title, argv);
    }
    return pid == 0;
}

bool helper_send(const struct helper *helper, const void *message, size_t size)
{
    return send(helper->channel, message, size, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool helper_receive(const struct helper *helper, void *message, size_t size, double seconds)
{
    struct pollfd channel = { .fd = helper->channel, .events = POLLIN };
    return helper->channel >= 0 &&
           TEMP_FAILURE_RETRY(poll(&channel, 1, isinf(seconds) ? -1 : (int)(seconds * 1000))) > 0 &&
           recv(helper->channel, message, size, MSG_DONTWAIT) == (ssize_t)size;
}

/* Inherited descriptors are those without FD_CLOEXEC, since we set it on all that we open. */
void release_descriptors(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    close(null);
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        int fd = (int)strtol(name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
}
