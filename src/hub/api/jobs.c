/* Serves job records. Advice is computed as they are read, so new thresholds apply to old jobs. */
#include "hub/api/routes.h"

#include <string.h>

#include "advice/advice.h"
#include "format/record_json.h"
#include "hub/accounting/poll.h"
#include "hub/tasks/cluster_totals.h"
#include "store/jobs/components.h"
#include "store/jobs/jobs.h"
#include "util/error.h"
#include "util/number.h"

#define PAGE_LIMIT 1000

GHashTable *present_arrays_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)record_free);
}

static struct record *load_array(const struct call *call, const struct record *element)
{
    struct record *whole = search_array(call->store, element, &call->scope);
    if (whole && accounting_poll_array_waits(call->hub, call->store, whole))
        record_await_elements(whole);
    return whole;
}

static void attach_array(const struct call *call, struct record *record, GHashTable *arrays)
{
    const struct job_identity *identity = &record->identity;
    char *key = g_strjoin("\n", record->scheduler, identity->array_id, identity->cluster ?: "",
                          identity->user, NULL);
    struct record *whole = g_hash_table_lookup(arrays, key);
    double start = record->values[RECORD_START];
    /* Arrays of different years can have the same id. */
    if (whole && start >= whole->array->began && start <= whole->array->most[RECORD_START])
        g_free(key);
    else
        g_hash_table_insert(arrays, key, whole = load_array(call, record));
    if (whole)
        record->array = g_memdup(whole->array, sizeof *whole->array);
}

json_t *present_record(const struct call *call, struct record *record, bool detail,
                       GHashTable *arrays)
{
    const struct options *options = call->hub->options;
    g_autoptr(cluster_totals_t) totals =
        record->gpu_model ? cluster_totals_get(call->hub->totals, call->store, CLUSTER_TOTALS_OLD)
                          : NULL;
    const GArray *profiles = totals ? totals->mig_profiles : NULL;
    if (record->identity.array_id || strcmp(record->state, STATE_ENDED) == 0)
        record->awaits_accounting =
            accounting_poll_will_answer(call->hub, call->store, scheduler_named(record->scheduler));
    advice_apply(record, &options->advice, profiles);
    /* Reading a whole array is slow, and in a list only advice needs it. */
    if (record->identity.array_id && !record->array && (detail || record->findings->len)) {
        attach_array(call, record, arrays);
        advice_apply(record, &options->advice, profiles);
    }
    if (!detail)
        g_clear_pointer(&record->array, g_free);
    record_price(record, &options->hub.tariff);
    json_t *json = record_json(record, detail);
    record_free(record);
    return json;
}

bool call_find_job(const struct call *call, struct job_match *match, GHashTable *homes,
                   GError **error)
{
    g_auto(job_filter_t) given;
    if (!call_filter(call, &given, error))
        return false;
    struct job_filter filter = { &call->scope,     given.cluster,    given.scheduler,
                                 .since = UNKNOWN, .until = UNKNOWN, .run = given.run ?: UNKNOWN };
    *match = search_id(call->store, call->subject, &filter, homes);
    if (match->job)
        return true;
    if (known(filter.run))
        return fail_as(error, ERROR_NOT_FOUND, "no record of run %.0f of job %s", filter.run,
                       call->subject);
    return fail_as(error, ERROR_NOT_FOUND, "no record of job %s", call->subject);
}

/* The other clusters and schedulers that have this job id. An unknown cluster matches any. */
static json_t *namesakes_json(GHashTable *homes, const struct record *record)
{
    json_t *list = json_array();
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(homes), (GCompareFunc)strcmp);
    for (const GList *home = sorted; home; home = home->next) {
        g_auto(GStrv) names = g_strsplit(home->data, "\n", 2);
        const char *cluster = names[0], *scheduler = names[1];
        if (strcmp(scheduler, record->scheduler) != 0 ||
            (*cluster && g_strcmp0(cluster, record->identity.cluster) != 0))
            json_array_append_new(list, json_pack("{soso}", "cluster", json_text(cluster),
                                                  "manager", json_text(scheduler)));
    }
    return list;
}

static json_t *components_json(const struct call *call, const struct record *record,
                               GHashTable *arrays)
{
    json_t *list = json_array();
    g_autoptr(GPtrArray) components = components_load(call->store, record, &call->scope);
    for (unsigned i = 0; i < components->len; i++)
        json_array_append_new(
            list, present_record(call, g_steal_pointer(&components->pdata[i]), false, arrays));
    return list;
}

bool route_job(struct call *call, GError **error)
{
    struct job_match match;
    g_autoptr(GHashTable) homes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!call_find_job(call, &match, homes, error))
        return false;
    g_autoptr(record_t) record = jobs_load(call->store, match.job);
    if (record && match.whole_array) {
        g_autoptr(record_t) element = record;
        record = load_array(call, element);
    }
    if (!record)
        return fail_as(error, ERROR_NOT_FOUND, "no record of job %s", call->subject);
    /* The same id in another cluster is no run of this job. */
    struct job_filter own = { &call->scope,     record->identity.cluster, record->scheduler,
                              .since = UNKNOWN, .until = UNKNOWN,         .run = record->run };
    if (match.runs > 1 || record->identity.alias)
        match.runs = MAX(search_id(call->store, record->identity.id, &own, NULL).runs, record->run);
    g_autoptr(GHashTable) arrays = present_arrays_new();
    json_t *namesakes = namesakes_json(homes, record);
    json_t *components = components_json(call, record, arrays);
    json_t *answer = present_record(call, g_steal_pointer(&record), true, arrays);
    json_object_set_new(answer, "namesakes", namesakes);
    json_object_set_new(answer, "components", components);
    json_object_set_new(answer, "runs", json_integer(match.runs));
    return call_answer(call, answer);
}

/* A page is named by the last job before it, not an offset, so that new jobs do not shift it. */
static json_t *page_after(const struct job_place *place)
{
    char value[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *text =
        g_strdup_printf("%" G_GINT64_FORMAT "_%s", place->job,
                        g_ascii_formatd(value, sizeof value, "%.17g", place->value));
    return json_string(text);
}

static bool read_page(const char *text, struct job_place *place, GError **error)
{
    char *rest;
    place->job = g_ascii_strtoll(text, &rest, 10);
    place->value = *rest == '_' && rest[1] ? g_ascii_strtod(rest + 1, &rest) : UNKNOWN;
    return (known(place->value) && !*rest) ||
           fail_as(error, ERROR_USAGE, "page must be the \"next\" of the reply before");
}

bool route_jobs(struct call *call, GError **error)
{
    g_auto(job_filter_t) filter;
    unsigned order = ORDER_START;
    double limit = 100;
    struct job_place after;
    const char *page = call_text(call, "page");
    if (!call_filter(call, &filter, error) ||
        !call_choice(call, "sort", job_order_names, &order, error) ||
        !call_count(call, "limit", 1, PAGE_LIMIT, &limit, error) ||
        (page && !read_page(page, &after, error)))
        return false;
    g_autoptr(GArray) places =
        search_jobs(call->store, &filter, order, page ? &after : NULL, (unsigned)limit + 1);
    if (!places->len)
        call_explain_empty(call, &filter);
    g_autoptr(GHashTable) arrays = present_arrays_new();
    json_t *jobs = json_array(), *next = json_null();
    for (unsigned i = 0; i < MIN(places->len, limit); i++) {
        const struct job_place *place = &g_array_index(places, struct job_place, i);
        struct record *record = jobs_load(call->store, place->job);
        if (record)
            json_array_append_new(jobs, present_record(call, record, false, arrays));
        if (i + 1 == limit && places->len > limit)
            next = page_after(place);
    }
    return call_answer(call, json_pack("{soso}", "jobs", jobs, "next", next));
}
