/* Starts and reaps the hub and the agent for serve. They end when serve does, however it ends. */
#pragma once

#include <glib.h>
#include <pwd.h>
#include <stdbool.h>

struct member {
    const char *name; /* "hub" or "agent" */
    pid_t pid;        /* 0 unless it runs */
    int status;       /* as from waitpid, once it has ended */
};

/* Runs jobgauge-NAME with the words after the first, and with log_fd as its standard error. user
 * may be NULL. It is in a session of its own, so that serve decides who stops first. */
bool member_start(struct member *self, const GPtrArray *words, const struct passwd *user,
                  int log_fd, GError **error);

/* True if it has ended since the last call. */
bool member_reap(struct member *self);

void member_signal(const struct member *self, int number);
