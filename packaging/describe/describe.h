/* Makes the man pages, jobgauge.conf, the bash completion and the manual's list of options from the
 * programs' own options. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "settings/options.h"

struct flag {
    const char *name, *help;
    const char *letter, *placeholder, *fallback, *variable; /* or NULL */
    const char *range; /* "1s to 1h" or "at least 1s"; or NULL */
    bool common;       /* most people need it */
};

struct page {
    const char *command; /* such as "run" or "bench plot" */
    const char *operands, *summary;
    GArray *flags;
    GStrv examples;
};

/* An array of struct flag, from the tables of settings. */
GArray *flags_of_command(enum command command);

/* Arrays of struct page. Their texts live as long as the program. */
GArray *pages_of_commands(const char *program, GError **error);
GArray *pages_of_bench(void); /* NULL in a build without bench */

#define ARRAY_FOREACH(type, item, array)                                                           \
    for (const struct type *item = (void *)(array)->data, *end_##item = (item) + (array)->len;     \
         (item) < end_##item; (item)++)

char *man_command(const struct page *page);
char *man_command_list(const GArray *pages);
char *man_subcommands(const GArray *pages);
char *conf_settings(void);
char *markdown_options(const GArray *commands, const GArray *bench);
char *completion_table(const GArray *commands, const GArray *bench);
