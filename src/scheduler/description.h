/* What a manager is shown of a job, and what it makes of that. */
#pragma once

#include "model/claim.h"

struct job_process {
    int pid;
    double uid;
    double start;    /* in clock ticks since boot */
    char *folder;    /* its cgroup, below the job's; "" for the job's own */
    char *title;     /* the first word of its command line, for root's processes only */
    GStrv variables; /* those on the manager's allow-list; empty if they cannot be read */
};

void job_process_free(struct job_process *process);

/* The variable's value, or NULL. */
const char *job_process_variable(const struct job_process *process, const char *name);

/* The same as a new clean text of capped length; NULL if it is empty. */
char *job_process_text(const struct job_process *process, const char *name);

/* Makes a name from a scheduler or a job safe to keep; NULL if it is empty. */
char *description_text(const char *raw);

struct job_view {
    const char *path;     /* of the job's cgroup */
    GPtrArray *folders;   /* the paths below it */
    GPtrArray *processes; /* of struct job_process: some from each folder, oldest first */
    double folder_owner;  /* the user to whom root has handed a folder of the job */
};

/* How far a list of claims can be believed. A higher grade replaces a lower one. */
enum gpu_evidence {
    EVIDENCE_NONE,
    EVIDENCE_PARTIAL,   /* some of the job's GPUs, or a doubtful source */
    EVIDENCE_COMPLETE,  /* all of them, from the job's processes */
    EVIDENCE_SCHEDULER, /* all of them, from the scheduler itself */
};

struct job_description {
    struct job_identity is;
    double cpus, memory; /* held on this node */
    bool has_variables;  /* one of the job's processes showed the scheduler's variables */
    bool shares_by_mps;  /* an MPS daemon serves the GPUs that it holds */
    enum gpu_evidence evidence;
    GArray *claims; /* of struct gpu_claim */
};

void job_description_init(struct job_description *description);
void job_description_clear(struct job_description *description);

/* Adds a later description. A job's owner can rewrite its environment at any time, so what was
 * seen first stands, and only the scheduler overrules it. */
void job_description_merge(struct job_description *into, const struct job_description *from);
