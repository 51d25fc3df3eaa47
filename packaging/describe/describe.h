/* Makes the man pages, jobgauge.conf and the bash completion from the programs' own options. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct flag {
    const char *name, *help;
    const char *letter, *placeholder, *fallback, *minimum, *maximum, *variable; /* or NULL */
};

struct page {
    const char *command; /* such as "run" or "bench plot" */
    const char *operands, *summary;
    GArray *flags;
};

/* Arrays of struct page. Their texts live as long as the program. */
GArray *pages_of_commands(const char *program, GError **error);
GArray *pages_of_bench(const char *program, GError **error);

#define ARRAY_FOREACH(type, item, array)                                                           \
    for (const struct type *item = (void *)(array)->data, *end_##item = (item) + (array)->len;     \
         (item) < end_##item; (item)++)

char *man_command(const struct page *page);
char *man_command_list(const GArray *pages);
char *man_subcommands(const GArray *pages);
char *conf_settings(void);
char *completion_table(const GArray *commands, const GArray *bench);
