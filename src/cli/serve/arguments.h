/* Splits the options of "jobgauge serve" among serve itself, the hub and the agent. */
#pragma once

#include "settings/options.h"

/* Each is an array of words that starts with its command's name. */
struct serve_arguments {
    GPtrArray *own, *hub, *agent;
};

/* Refuses an option that none of the three takes. --help prints and exits. */
bool serve_arguments_check(char **argv, GError **error);

void serve_arguments_split(struct serve_arguments *self, char **argv);
void serve_arguments_clear(struct serve_arguments *self);

void words_add_option(GPtrArray *words, const char *name, const char *value);

/* A new array that ends with NULL. */
GStrv words_copy(const GPtrArray *words);
