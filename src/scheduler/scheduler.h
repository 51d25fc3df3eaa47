/* The interface that each supported scheduler implements. It measures nothing: it recognises a
 * job's cgroup and says who owns the job and what it was given. Paths are below a cgroup mount,
 * with no leading slash. */
#pragma once

#include "scheduler/description.h"
#include "scheduler/site.h"

struct job_question {
    char *id, *path;
    struct job_description answer; /* its evidence stays EVIDENCE_NONE if no answer came */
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
    const char *limit_folder;    /* a child cgroup that may hold the job's memory limit */
    double empty_seconds;        /* how long a job may have no process and still be running */
    /* Child cgroups that last as long as the job does, ending with NULL. A job's cgroup with none
     * of them may be removed and created again. NULL if the job's cgroup always lasts. */
    const char *const *lasting_folders;

    /* True for the scheduler's own cgroups that jobs appear in or below. */
    bool (*leads_to_jobs)(const char *path);
    /* True for the top cgroup of a job; only then is *identity filled from the path. */
    bool (*match)(const char *path, struct job_identity *identity);
    /* True if a user's process named child, whose parent is root's and is named parent, is the
     * first process of a job. May be NULL. */
    bool (*launches)(const char *parent, const char *child);

    /* The hooks below can block, and run on workers. */
    void (*describe)(const struct site *site, const struct job_view *view,
                     struct job_description *out);

    /* The cluster's name in the scheduler's settings as a new string, or NULL. May be NULL. */
    char *(*cluster)(const struct site *site);

    const char *command; /* the one that ask runs, or NULL */
    /* Runs the command and returns its output, cut down to what read_answer needs. It may leave the
     * last questions for later by shortening the array. */
    GString *(*ask)(const struct site *site, GPtrArray *questions, GError **error);
    bool (*read_answer)(const struct site *site, const char *answer, GPtrArray *questions,
                        GError **error);

    /* True if its settings keep ordinary users from seeing each other's jobs. May be NULL. */
    bool (*hides_jobs)(const struct site *site);
    /* How to let this user see hidden jobs, as a new string; NULL if nothing is needed. *sure is
     * set if the permission is known to be missing, which may take a query to the scheduler. */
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

/* The scheduler whose job has its top cgroup at path, or NULL. */
const struct scheduler *scheduler_of_job(const char *path, struct job_identity *identity);

/* The cluster's name by the first scheduler whose settings give one, as a new string; or NULL. */
char *schedulers_cluster(const struct site *site);

/* Whether a job could appear in or below this cgroup. */
bool schedulers_look_below(const char *path);

/* An array for struct job_question, and a new entry in it. */
GPtrArray *job_questions_new(void);
void job_questions_add(GPtrArray *questions, const char *id, const char *path);
