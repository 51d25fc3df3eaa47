/* The operators, filters, tests, methods and functions that a template's expressions can call. Each
 * table ends with a row that has no name. */
#pragma once

#include "bench/template/value.h"

#define BUILTIN_ARGUMENTS 3

struct builtin {
    const char *name;
    value (*call)(struct rendering *run, value self, const value *arguments);
    int required;
    const char *parameters[BUILTIN_ARGUMENTS]; /* a single "*" takes any number, as a tuple */
    enum value_kind receiver;                  /* of a method */
};

#define BUILTIN(name)                                                                              \
    value name(struct rendering *run G_GNUC_UNUSED, value self G_GNUC_UNUSED,                      \
               const value *arguments G_GNUC_UNUSED)

#define PREDICATE(name, truth)                                                                     \
    BUILTIN(name)                                                                                  \
    {                                                                                              \
        return value_boolean(truth);                                                               \
    }

extern const struct builtin template_operators[], template_filters[], template_tests[],
    template_methods[], template_functions[];

const struct builtin *builtin_find(const struct builtin *table, const char *name);

/* These appear in more than one table. */
BUILTIN(builtin_add);
BUILTIN(builtin_modulo);
BUILTIN(builtin_equal);
BUILTIN(builtin_unequal);
BUILTIN(builtin_less);
BUILTIN(builtin_at_most);
BUILTIN(builtin_greater);
BUILTIN(builtin_at_least);
BUILTIN(builtin_in);
BUILTIN(builtin_lower);
BUILTIN(builtin_upper);
BUILTIN(builtin_capitalize);
BUILTIN(builtin_strip);
BUILTIN(builtin_replace);
BUILTIN(builtin_join);
BUILTIN(builtin_list);
