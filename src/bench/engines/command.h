/* Builds the shell command that runs an engine. */
#pragma once

#include "bench/engines/engine.h"

struct command_line {
    const struct setup *setup;
    bool production;
    bool launched; /* the command starts with an MPI launcher */
    int tasks;     /* ranks on all nodes */
    GStrv executable, user_arguments;
    GString *text;
};

/* The whole line: launcher, program and arguments. The user's launcher wins over the host's. */
char *command_write(const struct setup *setup, const struct engine *engine,
                    const char *host_launcher, bool production, GError **error);

/* A word as the shell must be given it; quoted only where it needs that. */
char *shell_word(const char *word);

/* "-multidir a b c", or "" for a single simulation. */
char *command_multidir(const struct setup *setup);

/* Helpers for the engines. They quote nothing, since a setup's names pass check_plain_word. */

/* Adds the user's program, or else this one. Returns the last word. */
const char *command_add_program(struct command_line *line, const char *program);

bool command_user_gave(const struct command_line *line, const char *flag);

/* Adds a flag with its values, unless the user gave the same flag. */
void command_add(struct command_line *line, const char *format, ...) G_GNUC_PRINTF(2, 3);
