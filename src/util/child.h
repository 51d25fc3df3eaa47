/* Runs child processes so that they cannot block us. One that is stuck in the kernel survives
 * SIGKILL, so nothing here waits for a child without a deadline. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define CHILD_OUTPUT_LIMIT (16 << 20)

/* Starts argv, found on PATH, as the leader of a new process group with default signals. Each of
 * fds becomes its standard input, output and error; -1 stands for /dev/null. NULL for environment
 * passes ours on. Returns the pid, or -1 with ERROR_NOT_FOUND or another error. */
pid_t child_spawn(const char *const *argv, const int fds[3], char *const *environment,
                  GError **error);

/* Kills the child's process group. If it has not gone in a moment, it is remembered under name. */
void child_abandon(pid_t pid, const char *name);

/* True while a child abandoned under this name still exists. */
bool child_is_stuck(const char *name);

struct child_command {
    const char *const *argv;
    const char *const *variables; /* NAME=VALUE to set, or NAME to unset; may be NULL */
    double deadline;              /* seconds */
    size_t limit;                 /* of its output; 0 for CHILD_OUTPUT_LIMIT */
    bool any_status;              /* accept any exit status, provided that there is output */
};

/* Runs a command to its end and returns its output. It blocks: call it from a worker. Fails with
 * ERROR_NOT_FOUND, ERROR_TIMEOUT (also while an earlier run is stuck), ERROR_TOO_LARGE, or the
 * command's first line of standard error. Freeing the worker's pool ends the command. */
GString *child_run(const struct child_command *command, GError **error);
