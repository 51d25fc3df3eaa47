/* Starts and reaps the hub and the agent for serve. They end when serve does, however it ends. */
#pragma once

#include <glib.h>
#include <pwd.h>
#include <stdbool.h>

struct member {
    const char *name;    /* "hub" or "agent" */
    GHashTable *options; /* for its command line, as settings_parse gives them */
    pid_t pid;           /* 0 unless it runs */
    int status;          /* as from waitpid, once it has ended */
};

/* Gives it an option, in place of any that the user gave. The name must be a constant. */
void member_set(struct member *self, const char *name, const char *value);

/* Runs jobgauge-NAME with its options, and with log_fd as its standard error. user may be NULL. It
 * is in a session of its own, so that serve decides who stops first. */
bool member_start(struct member *self, const struct passwd *user, int log_fd, GError **error);

/* True if it has ended since the last call. */
bool member_reap(struct member *self);

void member_signal(const struct member *self, int number);
