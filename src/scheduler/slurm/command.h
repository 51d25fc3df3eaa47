/* Runs Slurm's commands so that their output can be trusted. They print job names and other texts
 * of users unescaped, line breaks included, so fields are delimited by a random mark that no user
 * can know. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A "|" and some random letters. Each command gets a new one. */
struct secret_mark {
    char text[10];
};
struct secret_mark secret_mark_new(void);

struct slurm_command {
    const char *const *argv;
    /* Other users can read a command line, so secrets travel in the environment. */
    const char *time_format;   /* for strftime; NULL for Unix seconds */
    const char *squeue_format; /* as for --Format, or NULL */
    double deadline;
    size_t limit; /* as for child_run */
};

/* As child_run, in UTC and without variables such as SQUEUE_USERS, which would hide jobs. */
GString *slurm_command_run(const struct slurm_command *command, GError **error);

/* Cuts the next row out of a text that ends at limit, and moves past it. The mark follows each of
 * its fields. False if the row has another number of them. */
bool slurm_cut_row(char **text, const char *limit, const char *mark, char **fields, int count);
