/* All that is particular to one scheduler. A manager only finds: it recognises a job's cgroup and
 * says who owns the job and what it was given. Paths are below a cgroup mount, with no leading
 * slash. */
#pragma once

#include "scheduler/description.h"
#include "scheduler/site.h"

struct job_question {
    char *id, *path;
    struct job_description answer; /* its evidence stays EVIDENCE_NONE if there was none */
};

struct scheduler {
    const char *name;
    const char *title;            /* for people */
    const char *setup_advice;     /* what makes this scheduler put its jobs in cgroups */
    const char *const *variables; /* the only ones that are ever read from a job */
    const char *job_variable;     /* the one that gives a job its own id, or NULL */

    const struct script_format *script_format; /* may be NULL */
    const struct accounting *accounting;       /* may be NULL */

    /* Which setting of a job's cgroup, if any, gives the CPUs that it holds. */
    bool cpuset_is_allocation, weight_is_allocation, quota_is_allocation;
    bool reads_device_allowlist; /* describe needs the view's devices and memory_reserved */
    const char *limit_folder;    /* a child that may carry the memory limit in the job's place */
    double empty_seconds;        /* how long a job may have no process and still be running */
    /* Children that last as long as the job does, ending with NULL. A job's folder with none of
     * them may go and come back. NULL where the folder always lasts. */
    const char *const *lasting_folders;

    /* True for the scheduler's own folders that jobs appear in or below. */
    bool (*leads_to_jobs)(const char *path);
    /* True for the top cgroup of a job; only then is *is filled with what the path tells. */
    bool (*match)(const char *path, struct job_identity *identity);
    /* True if a user's process of this name, whose parent is root's and has that name, is the
     * first of a job. May be NULL. */
    bool (*launches)(const char *parent, const char *child);

    /* The hooks below can block, and run on workers. */
    void (*describe)(const struct site *site, const struct job_view *view,
                     struct job_description *out);

    /* The cluster's name in the scheduler's settings as a new string, or NULL. May be NULL. */
    char *(*cluster)(const struct site *site);

    const char *command; /* the one that ask runs, or NULL */
    /* One run of the command, cut down to what read_answer needs. It may leave the last questions
     * for later by shortening the array. */
    GString *(*ask)(const struct site *site, GPtrArray *questions, GError **error);
    bool (*read_answer)(const struct site *site, const char *answer, GPtrArray *questions,
                        GError **error);

    /* True if its settings keep ordinary users from asking after each other's jobs. May be NULL. */
    bool (*hides_jobs)(const struct site *site);
    /* What to grant that user then, as a new string; NULL if nothing. *sure is set if the grant is
     * known to be missing, which may take a question to the scheduler. */
    char *(*access_advice)(const struct site *site, const char *user, double uid, bool may_ask,
                           bool *sure);

    /* Calls save with the parts of the scheduler's settings that the hooks above read. */
    void (*save_settings)(const struct site *site,
                          void (*save)(const char *path, const char *text, void *data), void *data);
};

/* Ends with NULL. */
extern const struct scheduler *const schedulers[];

/* NULL if there is none of that name. */
const struct scheduler *scheduler_named(const char *name);

/* The manager whose job has its top cgroup at path, or NULL. */
const struct scheduler *scheduler_of_job(const char *path, struct job_identity *identity);

/* The cluster's name by the first scheduler whose settings give one, as a new string; or NULL. */
char *schedulers_cluster(const struct site *site);

/* Whether a job could appear in or below this folder. */
bool schedulers_look_below(const char *path);

/* An array for struct job_question, and a new entry in it. */
GPtrArray *job_questions_new(void);
void job_questions_add(GPtrArray *questions, const char *id, const char *path);
