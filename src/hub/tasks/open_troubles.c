#include "hub/tasks/open_troubles.h"

#include <string.h>

#include "util/foreach.h"

/* The limit is for each kind, so that a switch that silences a row of racks hides no lost GPU. */
#define LISTED_OF_KIND 50

struct entry {
    const struct trouble *trouble;
    int64_t node;
    const char *name;
};

struct open_troubles {
    GArray *entries;
    GPtrArray *owners; /* the nodes' lists, which own the troubles */
    GStringChunk *names;
};

static const char *xid_meaning(double xid)
{
    static const struct {
        double xid;
        const char *meaning;
    } meanings[] = { { 48, " (double-bit ECC error)" },   { 63, " (memory retired)" },
                     { 64, " (retiring memory failed)" }, { 74, " (NVLink error)" },
                     { 79, " (fell off the bus)" },       { 92, " (many single-bit ECC errors)" },
                     { 94, " (contained ECC error)" },    { 95, " (uncontained ECC error)" },
                     { 119, " (GSP timeout)" },           { 120, " (GSP error)" },
                     { 140, " (unrecovered ECC error)" } };
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        if (meanings[i].xid == xid)
            return meanings[i].meaning;
    return "";
}

static char *describe(const struct trouble *trouble)
{
    const char *device = trouble->device ?: "?";
    GString *text = g_string_new(NULL);
    if (trouble->kind == TROUBLE_NODE_SILENT)
        g_string_append(text, trouble->flags & TROUBLE_CUT_OFF
                                  ? "Node cut off from the hub; its samples came late"
                                  : "Node silent");
    else if (trouble->kind == TROUBLE_RAIL_DOWN)
        g_string_printf(text, "Rail %s down", device);
    else
        g_string_printf(text, "GPU %s", device);
    if (trouble->kind == TROUBLE_GPU_LOST) {
        g_string_append(text, " lost");
    } else if (trouble->kind == TROUBLE_GPU_ECC) {
        g_string_append_printf(text, ": %.0f uncorrected ECC error%s", trouble->errors,
                               trouble->errors == 1 ? "" : "s");
    } else if (trouble->kind == TROUBLE_GPU_XID) {
        g_string_append(text, ": Xid");
        if (known(trouble->xid))
            g_string_append_printf(text, " %.0f%s", trouble->xid, xid_meaning(trouble->xid));
        if (trouble->errors > 1)
            g_string_append_printf(text, ", the latest of %.0f", trouble->errors);
    } else if (trouble->kind == TROUBLE_GPU_THROTTLED) {
        g_string_append(text, " slowed by heat or its hardware");
        if (known(trouble->temperature))
            g_string_append_printf(text, ", at up to %.0f°C", trouble->temperature);
    }
    if (trouble->episodes > 1)
        g_string_append_printf(text, ", %.0f times", trouble->episodes);
    return g_string_free(text, FALSE);
}

static json_t *job_json(store_t *store, int64_t node, const struct trouble_job *job)
{
    json_t *object = json_object(), *gpus = json_array();
    json_put(object, "cluster", json_text(job->cluster));
    json_put(object, "manager", json_text(job->scheduler));
    json_put(object, "id", json_text(job->id));
    json_put(object, "display_id", json_text(job->display_id));
    json_put(object, "run", json_measure(trouble_job_run(store, node, job)));
    json_put(object, "user", json_text(job->user));
    g_auto(GStrv) labels = g_strsplit(job->gpus ?: "", ",", -1);
    for (char **label = labels; *label; label++)
        json_array_append_new(gpus, json_text(*label));
    json_put(object, "gpus", gpus);
    return object;
}

static json_t *brief_json(const struct trouble *trouble)
{
    return json_pack("{ssso}", "kind", trouble_kind_names[trouble->kind], "device",
                     json_text(trouble->device));
}

static json_t *trouble_json(store_t *store, const struct entry *entry)
{
    const struct trouble *trouble = entry->trouble;
    json_t *object = brief_json(trouble), *jobs = json_array();
    g_autofree char *text = describe(trouble);
    json_put(object, "node", json_text(entry->name));
    json_put(object, "uuid", json_text(trouble->uuid));
    json_put(object, "text", json_text(text));
    json_put(object, "start", json_measure(trouble->start));
    json_put(object, "start_unseen", json_boolean(trouble->flags & TROUBLE_UNSEEN_START));
    json_put(object, "end", json_measure(trouble->end));
    json_put(object, "episodes", json_measure(trouble->episodes));
    json_put(object, "errors", json_measure(trouble->errors));
    json_put(object, "xid", json_measure(trouble->xid));
    POINTERS_FOREACH (const struct trouble_job, job, trouble->jobs)
        json_array_append_new(jobs, job_json(store, entry->node, job));
    json_put(object, "jobs", jobs);
    json_put(object, "more_jobs", json_boolean(trouble->flags & TROUBLE_MORE_JOBS));
    return object;
}

static int newest_first(const void *a, const void *b)
{
    const struct entry *one = a, *other = b;
    return compare_numbers(other->trouble->start, one->trouble->start)
               ?: strverscmp(one->name, other->name);
}

static GArray *entries_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct entry));
}

/* A newer hub on the same database may know more kinds. */
static bool is_known(const struct trouble *trouble)
{
    return trouble->kind < TROUBLE_KIND_COUNT;
}

static void add_entry(GArray *entries, const struct trouble *trouble, int64_t node,
                      const char *name)
{
    if (is_known(trouble))
        g_array_append_vals(entries, &(struct entry){ trouble, node, name }, 1);
}

static json_t *entries_json(store_t *store, GArray *entries)
{
    json_t *list = json_array();
    g_array_sort(entries, newest_first);
    ELEMENTS_FOREACH (const struct entry, entry, entries)
        json_array_append_new(list, trouble_json(store, entry));
    return list;
}

json_t *node_troubles_json(store_t *store, const struct stored_node *node, bool detail)
{
    if (!detail) {
        json_t *list = json_array();
        POINTERS_FOREACH (const struct trouble, trouble, node->troubles.current)
            if (is_known(trouble) && trouble_is_active(trouble))
                json_array_append_new(list, brief_json(trouble));
        return list;
    }
    g_autoptr(GArray) entries = entries_new();
    POINTERS_FOREACH (const struct trouble, trouble, node->troubles.current)
        if (trouble_is_open(trouble))
            add_entry(entries, trouble, node->id, node->state->node);
    return entries_json(store, entries);
}

json_t *node_history_json(store_t *store, const struct stored_node *node)
{
    g_autoptr(GArray) entries = entries_new();
    g_autoptr(GPtrArray) history = troubles_history(store, node->id);
    POINTERS_FOREACH (const struct trouble, trouble, node->troubles.current)
        if (!trouble_is_open(trouble) && !(trouble->flags & TROUBLE_SUSPECTED))
            add_entry(entries, trouble, node->id, node->state->node);
    POINTERS_FOREACH (const struct trouble, trouble, history)
        if (entries->len < TROUBLE_HISTORY_LIMIT)
            add_entry(entries, trouble, node->id, node->state->node);
    return entries_json(store, entries);
}

struct open_troubles *open_troubles_new(void)
{
    struct open_troubles *all = g_new(struct open_troubles, 1);
    *all =
        (struct open_troubles){ entries_new(),
                                g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                                g_string_chunk_new(4096) };
    return all;
}

void open_troubles_add(struct open_troubles *all, const struct stored_node *node)
{
    if (!node->troubles.current->len)
        return;
    g_ptr_array_add(all->owners, g_ptr_array_ref(node->troubles.current));
    const char *name = g_string_chunk_insert(all->names, node->state->node);
    POINTERS_FOREACH (const struct trouble, trouble, node->troubles.current)
        if (trouble_is_open(trouble))
            add_entry(all->entries, trouble, node->id, name);
}

json_t *open_troubles_finish(struct open_troubles *all, store_t *store)
{
    unsigned counts[TROUBLE_KIND_COUNT] = { 0 };
    json_t *list = json_array(), *by_kind = json_object();
    g_array_sort(all->entries, newest_first);
    ELEMENTS_FOREACH (const struct entry, entry, all->entries)
        if (counts[entry->trouble->kind]++ < LISTED_OF_KIND)
            json_array_append_new(list, trouble_json(store, entry));
    for (int kind = 0; kind < TROUBLE_KIND_COUNT; kind++)
        json_put(by_kind, trouble_kind_names[kind], json_integer(counts[kind]));
    g_array_unref(all->entries);
    g_ptr_array_unref(all->owners);
    g_string_chunk_free(all->names);
    g_free(all);
    return json_pack("{soso}", "counts", by_kind, "newest", list);
}
