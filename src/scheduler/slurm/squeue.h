/* Parses squeue's output for an agent: who owns a job, what it is called and what it asked for. */
#pragma once

#include <glib.h>

struct squeue_job {
    char *spelling; /* names this job alone, even the one whose id is that of a whole array */
    char *nodes;
    char *words; /* its first line in an answer: see scontrol.h */
};

/* The fields for squeue to print, as a new string. */
char *squeue_format(const char *mark);

/* A struct squeue_job by each id in squeue's output. */
GHashTable *squeue_jobs(const char *output, const char *mark, GError **error);
