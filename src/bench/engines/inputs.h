/* Finds an engine's input files, and copies them into each benchmark's folder. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define INPUT_TEXT_LIMIT (64 << 20)

typedef struct inputs {
    char *folder, *name; /* of the main input; the name has no ending */
    GString *named;      /* see setup.inputs */
    GHashTable *sources; /* source paths, keyed by the path in a benchmark's folder */
    bool user_copies;    /* --copy was given, so a file name that cannot be resolved is no error */
    unsigned seen;       /* flags that the engine keeps while it scans the input */
} inputs;

inputs *inputs_new(void);
void inputs_free(inputs *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(inputs, inputs_free)

/* Sets folder and name from what the user typed, which may have one of the endings. */
void inputs_set_name(inputs *self, const char *given, const char *const *endings);

/* Adds the first NAME.ENDING that exists, and lists it in named. Fails if there is none. */
bool inputs_require(inputs *self, const char *const *endings, GError **error);

/* Adds a file of the input's folder if it exists. */
bool inputs_add_beside(inputs *self, const char *path);

/* Adds a file that the input names. It is an error if a copy would not be found under that name. */
bool inputs_add_reference(inputs *self, const char *path, GError **error);

/* Adds a file or a whole folder that the user names. */
bool inputs_add_copy(inputs *self, const char *path, GError **error);

/* Calls visit with the words of each line of a script, less quotes and comments. */
bool inputs_scan(inputs *self, const char *path,
                 bool (*visit)(inputs *self, char **words, GError **error), GError **error);

bool inputs_copy_to(const inputs *self, const char *folder, GError **error);
