/* Hadoop YARN. On v1 and v2 a container is
 *   hadoop-yarn/container_[eEPOCH_]TIMESTAMP_APPLICATION_ATTEMPT_NUMBER
 * and is a job of its own. Its application is the array that it belongs to. */
#include "scheduler/yarn/yarn.h"

#include <string.h>

#include "util/number.h"
#include "util/text.h"

#define ID_LIMIT 100
/* Each attempt numbers its containers from 1. */
#define INDICES_PER_ATTEMPT 1e6

static bool leads_to_jobs(const struct site *site G_GNUC_UNUSED, const char *path)
{
    const char *name = text_last_component(path);
    return strcmp(name, "yarn") == 0 || strcmp(name, "hadoop-yarn") == 0;
}

static bool skip_number(const char **at, uint64_t *number)
{
    return *(*at)++ == '_' && scan_digits(at, number);
}

/* The cgroup's name alone identifies a container, so --jobs-under can point to a hierarchy of
 * another name. */
static bool match(const struct site *site G_GNUC_UNUSED, const char *path,
                  struct job_identity *identity)
{
    const char *name = text_last_component(path), *at = text_after(name, "container");
    const char *epoch = at ? text_after(at, "_e") : NULL;
    uint64_t ignored, attempt, number;
    if (!at || strlen(name) > ID_LIMIT || (epoch && (at = epoch, !scan_digits(&at, &ignored))))
        return false;
    const char *application = at;
    for (int field = 0; field < 2; field++)
        if (!skip_number(&at, &ignored))
            return false;
    int length = (int)(at - application);
    if (!skip_number(&at, &attempt) || !skip_number(&at, &number) || *at)
        return false;
    identity->id = g_strdup(name);
    identity->array_id = g_strdup_printf("application%.*s", length, application);
    identity->array_index = fmax((double)attempt - 1, 0) * INDICES_PER_ATTEMPT + (double)number;
    identity->name = g_strdup(identity->array_id);
    identity->nodes = 1;
    return true;
}

static void describe(const struct site *site, const struct job_view *view,
                     struct job_description *out)
{
    match(site, view->path, &out->identity);
    out->has_variables = job_view_process_with_variable(view, "CONTAINER_ID") != NULL;
    out->identity.uid = job_view_owner(view, out->has_variables);
    /* YARN denies a container the other GPUs one by one, which leaves no list to read. */
    out->holding = HOLDING_BY_USE;
}

/* MapReduce calls an application job_... */
static void parse_id(const char *typed, struct id_meanings *out)
{
    const char *digits = text_after(typed, "job_");
    if (digits && !out->whole_array)
        out->whole_array = g_strconcat("application_", digits, NULL);
}

static const char *const variables[] = { "CONTAINER_ID", NULL };

const struct scheduler yarn_scheduler = {
    .name = "yarn",
    .title = "YARN",
    .setup_advice = "use the LinuxContainerExecutor with cgroups in yarn-site.xml",
    .variables = variables,
    .job_variable = "CONTAINER_ID",
    .array_title = "YARN",
    .element_noun = "container",
    .weight_is_allocation = true,
    .leads_to_jobs = leads_to_jobs,
    .match = match,
    .parse_id = parse_id,
    .describe = describe,
};
