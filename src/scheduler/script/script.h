/* Parses and edits the scheduler options in a job script, leaving every other byte as the user
 * wrote it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct script_syntax {
    const char *prefix; /* "#SBATCH" */
    /* Splits the word into an option's name and the value that is joined to it. It returns how many
     * bytes belong to the name and its separator; *name is the option's usual spelling, or NULL
     * for one that advice never touches. *takes_next is for a value in the following word. */
    size_t (*read_option)(const char *word, const char *next, const char **name, bool *takes_next);
    bool may_indent;         /* a directive may be indented */
    bool reads_whole_script; /* directives count after the first command too */
};

struct script_option {
    const char *name;
    char *value;        /* without its quotes; empty if it has none */
    size_t start, end;  /* of the whole option, in the text */
    size_t value_start; /* of the word that has the value */
    char *lead;         /* what stands in that word before the value: "--mem=", "-c" or "" */
    size_t name_end;    /* of its first word */
    size_t short_flags; /* letters of other options before its own, in that word */
    bool of_step;       /* it is a launcher's, not the scheduler's */
    bool removed;
    char *new_value;
    const char *replacement; /* for the whole option */
};

struct script {
    const struct script_syntax *syntax;
    const char *text;
    GArray *options;   /* of struct script_option: those with a name, in order */
    size_t header_end; /* past the last line of options before the first command */
    size_t body;       /* the first command */
    char *commands;    /* the text, with blanks for comments and for other jobs' scripts */
    bool has_directives;
    bool has_separator; /* a word that is no option, as between a heterogeneous job's components */
    GString *added;
};

/* The text must outlive the script. Clear it whatever the result. */
bool script_read(struct script *script, const struct script_syntax *syntax, const char *text,
                 GError **error);
void script_clear(struct script *script);
typedef struct script script_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(script_t, script_clear)

struct word;
/* Adds the option that begins with this word. True if next, which may be NULL, is its value. */
bool script_take_option(struct script *script, const struct word *word, const struct word *next,
                        bool of_step);

/* The line of a place in the text, from 1. */
unsigned script_line_at(const struct script *script, size_t place);

#define SCRIPT_OPTION(script, i) (&g_array_index((script)->options, struct script_option, i))

/* The last option of that name in the header that is not removed, since that one counts; or
 * NULL. */
struct script_option *script_find(const struct script *script, const char *name);

/* Its value, or NULL. */
const char *script_value(const struct script *script, const char *name);

/* Removes all of that name from the header. */
void script_remove(struct script *script, const char *name);

/* Gives the option a new value. NULL or an empty one removes it. */
void script_change(struct script_option *option, const char *value);

/* Adds a line below the header's last. A name that starts with two dashes gets "=". */
void script_add(struct script *script, const char *name, const char *value);

/* Makes this the one option of its name, where the last one stood or else on a new line. */
void script_set(struct script *script, const char *name, const char *value);

/* The script with its edits. */
void script_write(const struct script *script, GString *out);

/* Lists such as "gpu:2,scratch:10", as new strings. */
char *script_list_find(const char *list, char separator, const char *prefix); /* what follows it */
char *script_list_drop(const char *list, char separator, const char *prefix);
/* Puts prefix and value in the place of the item with that prefix, or else at the end. */
char *script_list_set(const char *list, char separator, const char *prefix, const char *value);
