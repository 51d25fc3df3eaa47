#include "scheduler/scheduler.h"

#include <string.h>

#include "scheduler/lsf/lsf.h"
#include "scheduler/mesos/mesos.h"
#include "scheduler/none/none.h"
#include "scheduler/openpbs/openpbs.h"
#include "scheduler/slurm/slurm.h"
#include "scheduler/yarn/yarn.h"
#include "util/text.h"

/* A cgroup belongs to the first that matches it, so the one that accepts any name comes last. */
const struct scheduler *const schedulers[] = {
    &lsf_scheduler,
    &slurm_scheduler,
    &openpbs_scheduler,
    &yarn_scheduler,
    &mesos_scheduler,
    &no_scheduler,
    NULL,
};

const struct scheduler *scheduler_named(const char *name)
{
    const struct scheduler *const *scheduler = schedulers;
    while (*scheduler && strcmp((*scheduler)->name, name) != 0)
        scheduler++;
    return *scheduler;
}

const struct scheduler *scheduler_of_job(const char *path, struct job_identity *identity)
{
    for (const struct scheduler *const *scheduler = schedulers; *scheduler; scheduler++)
        if ((*scheduler)->match(path, identity))
            return *scheduler;
    return NULL;
}

char *schedulers_cluster(const struct site *site)
{
    char *name = NULL;
    for (const struct scheduler *const *scheduler = schedulers; *scheduler && !name; scheduler++)
        name = (*scheduler)->cluster ? (*scheduler)->cluster(site) : NULL;
    return name;
}

/* A scheduler that systemd started can put its cgroups below any slice or service of the system. */
static bool is_systemd_unit(const char *path)
{
    static const char *const foreign[] = { "user.slice", "machine.slice", "kubepods.slice", NULL };
    /* --jobs-under can lead through these, and users make cgroups of any name below them. */
    g_autofree char *top = g_strndup(path, strcspn(path, "/"));
    const char *name = text_last_component(path);
    return (g_str_has_suffix(name, ".slice") || g_str_has_suffix(name, ".service")) &&
           !g_strv_contains(foreign, top) && !g_strv_contains(foreign, name);
}

bool schedulers_look_below(const char *path)
{
    for (const struct scheduler *const *scheduler = schedulers; *scheduler; scheduler++)
        if ((*scheduler)->leads_to_jobs(path))
            return true;
    return is_systemd_unit(path);
}

static void question_free(void *data)
{
    struct job_question *question = data;
    g_free(question->id);
    g_free(question->path);
    job_description_clear(&question->answer);
    g_free(question);
}

GPtrArray *job_questions_new(void)
{
    return g_ptr_array_new_with_free_func(question_free);
}

void job_questions_add(GPtrArray *questions, const char *id, const char *path)
{
    struct job_question *question = g_new(struct job_question, 1);
    question->id = g_strdup(id);
    question->path = g_strdup(path);
    job_description_init(&question->answer);
    g_ptr_array_add(questions, question);
}
