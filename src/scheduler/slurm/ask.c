/* Queries Slurm's controller for an agent: one squeue and one scontrol for all pending
 * questions. */
#include "scheduler/slurm/slurm.h"

#include <string.h>

#include "scheduler/hosts.h"
#include "scheduler/slurm/command.h"
#include "scheduler/slurm/listing.h"
#include "scheduler/slurm/privacy.h"
#include "scheduler/slurm/squeue.h"
#include "util/error.h"

/* A listing of more jobs than this, about 1 MiB, burdens the controller more than it saves. */
#define MANY_JOBS 600
/* Jobs that cannot be read safely from the full listing are queried singly, this many per round. */
#define LONE_JOBS_PER_TURN 4

struct inquiry {
    const struct site *site;
    struct secret_mark mark;
    GHashTable *jobs; /* from squeue */
    GString *listing; /* from scontrol; may be NULL */
    unsigned lone_jobs;
};

static GHashTable *ask_squeue(const struct site *site, const char *id, GError **error)
{
    struct secret_mark mark = secret_mark_new();
    g_autofree char *format = squeue_format(mark.text);
    const char *const argv[] = {
        "squeue", "--all", "--local", "--noheader", "--states=all", id ? "--jobs" : NULL, id, NULL
    };
    g_autoptr(GString) output = slurm_command_run(
        &(struct slurm_command){ argv, .squeue_format = format, .deadline = site->deadline },
        error);
    return output ? squeue_jobs(output->str, mark.text, error) : NULL;
}

/* The controller sends either one job or all of them. A burst of questions fetches all, until the
 * cluster proves too large for that; from then on each round queries one job. */
static GHashTable *identify(const struct site *site, GPtrArray *questions, GError **error)
{
    if (questions->len > 1 && !g_atomic_int_get(&site->learned->cluster_is_large)) {
        g_autoptr(GError) cause = NULL;
        GHashTable *jobs = ask_squeue(site, NULL, &cause);
        if (jobs ? g_hash_table_size(jobs) > MANY_JOBS : error_is(cause, ERROR_TOO_LARGE)) {
            g_atomic_int_set(&site->learned->cluster_is_large, 1);
            g_ptr_array_set_size(questions, 1);
        }
        if (!jobs)
            g_propagate_error(error, g_steal_pointer(&cause));
        return jobs;
    }
    g_ptr_array_set_size(questions, 1);
    return ask_squeue(site, ((struct job_question *)questions->pdata[0])->id, error);
}

/* A job of NULL stands for all. */
static GString *ask_scontrol(const struct inquiry *inquiry, bool detailed,
                             const struct squeue_job *job, GError **error)
{
    const char *which = job ? job->spelling : NULL;
    const char *const with[] = { "scontrol", "--all", "--local", "-d", "show", "job", which, NULL };
    const char *const without[] = { "scontrol", "--all", "--local", "show", "job", which, NULL };
    /* Slurm takes no format that lacks a percent sign. */
    g_autofree char *format = g_strconcat(inquiry->mark.text, "%%", NULL);
    return slurm_command_run(&(struct slurm_command){ detailed ? with : without, format,
                                                      .deadline = inquiry->site->deadline },
                             error);
}

static char *ask_alone(const struct inquiry *inquiry, const char *id, const struct squeue_job *job,
                       GError **error)
{
    g_autoptr(GString) detailed = ask_scontrol(inquiry, true, job, error);
    g_autoptr(GString) plain = detailed ? ask_scontrol(inquiry, false, job, error) : NULL;
    if (!plain)
        return NULL;
    char *lines = listing_added_allocation(detailed->str, plain->str, inquiry->mark.text, id);
    if (!lines)
        fail_with(error, "scontrol's output does not show what job %s holds", id);
    return lines;
}

/* Sets *name to the one among the nodes whose NodeHostname or NodeAddr is ours, or to NULL. The
 * controller is asked, since slurm.conf does not have those of a cloud node. */
static bool find_own_name(const struct site *site, const char *nodes, const char **name,
                          GError **error)
{
    *name = g_atomic_pointer_get(&site->learned->node_name);
    if (*name && hosts_contain(nodes, *name))
        return true;
    const char *const argv[] = { "sinfo",   "--all", "--local",  "--noheader", "--Node",
                                 "--nodes", nodes,   "--format", "%N %n %o",   NULL };
    g_autoptr(GString) output =
        slurm_command_run(&(struct slurm_command){ argv, .deadline = site->deadline }, error);
    if (!output)
        return false;
    *name = NULL;
    for (char *rest = output->str, *line; !*name && (line = strsep(&rest, "\n"));) {
        const char *node = strsep(&line, " ");
        for (const char *host; (host = strsep(&line, " "));)
            if (*host && hosts_same(host, site->hostname))
                *name = g_intern_string(node);
    }
    g_atomic_pointer_set(&site->learned->node_name, *name);
    return true;
}

/* False, with or without an error, if the job has to wait for another round. */
static bool answer_question(struct inquiry *inquiry, const struct job_question *question,
                            GString *answer, GError **error)
{
    const struct squeue_job *job = g_hash_table_lookup(inquiry->jobs, question->id);
    if (!job)
        return true;
    g_autofree char *lines = inquiry->listing ? listing_allocation(inquiry->listing->str,
                                                                   inquiry->mark.text, question->id)
                                              : NULL;
    if (!lines && inquiry->lone_jobs++ < LONE_JOBS_PER_TURN)
        lines = ask_alone(inquiry, question->id, job, error);
    if (!lines)
        return false;
    g_autofree char *in_path = slurm_node_in_path(question->path);
    const char *name = NULL;
    if (*lines && !in_path && !hosts_contain(job->nodes, inquiry->site->hostname) &&
        !find_own_name(inquiry->site, job->nodes, &name, error))
        return false;
    g_string_append_printf(answer, "%s NodeName=%s%s\n", job->words, name ?: "", lines);
    return true;
}

GString *slurm_ask(const struct site *site, GPtrArray *questions, GError **error)
{
    g_autoptr(GHashTable) jobs = identify(site, questions, error);
    const struct job_question *first = questions->pdata[0];
    if (!jobs || !g_hash_table_contains(jobs, first->id))
        slurm_warn_if_hidden(site);
    if (!jobs)
        return NULL;
    const struct squeue_job *only =
        questions->len == 1 ? g_hash_table_lookup(jobs, first->id) : NULL;
    if (questions->len == 1 && !only)
        return g_string_new(NULL);

    /* Other users' texts can make the listing of all jobs too long. Each is then queried singly. */
    struct inquiry inquiry = { .site = site, .mark = secret_mark_new(), .jobs = jobs };
    g_autoptr(GString) listing = ask_scontrol(&inquiry, true, only, only ? error : NULL);
    if (only && !listing)
        return NULL;
    inquiry.listing = listing;

    /* A failure counts against one job only, and only when it is the first of its round. */
    g_autoptr(GString) answer = g_string_new(NULL);
    unsigned served = 0;
    while (served < questions->len &&
           answer_question(&inquiry, questions->pdata[served], answer, served ? NULL : error))
        served++;
    g_ptr_array_set_size(questions, (int)MAX(served, 1U));
    return served ? g_steal_pointer(&answer) : NULL;
}
