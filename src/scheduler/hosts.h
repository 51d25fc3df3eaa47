/* Host names, and host lists in Slurm's bracket notation. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define HOSTS_LIMIT 131072

/* Whether two names are one host: equal, or one is the other's first label. */
bool hosts_same(const char *a, const char *b);

/* The names in a list such as "gpu[01-03,07],login1"; NULL if it is malformed or too long. */
GPtrArray *hosts_expand(const char *list);

bool hosts_contain(const char *list, const char *host);

/* Splits at the commas that stand outside brackets and parentheses. */
GStrv split_outer_commas(const char *text);
