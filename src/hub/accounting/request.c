#include "hub/accounting/request.h"

#include "store/jobs/runs.h"
#include "util/clock.h"
#include "util/clock_trust.h"

#define STORED_AT_ONCE 500

struct errand *errand_new(enum errand_kind kind, const struct manager *manager,
                          const struct options *options)
{
    struct errand *errand = g_new(struct errand, 1);
    *errand = (struct errand){
        .kind = kind,
        .manager = manager,
        .cluster = g_strdup(options->cluster),
        .query.deadline = options->scheduler_deadline,
        .answer.verdicts = g_ptr_array_new_with_free_func((GDestroyNotify)verdict_free),
    };
    return errand;
}

void errand_free(struct errand *errand)
{
    if (!errand)
        return;
    g_free(errand->cluster);
    open_batch_clear(&errand->batch);
    comparison_clear(&errand->comparison);
    g_ptr_array_unref(errand->answer.verdicts);
    g_free(errand->arrays);
    g_clear_error(&errand->error);
    g_free(errand);
}

/* The whole queue is listed for this, so it is done only while an array is about. */
static void ask_for_arrays(struct errand *errand)
{
    const GPtrArray *verdicts = errand->answer.verdicts;
    bool wanted = errand->arrays_wait;
    for (unsigned i = 0; i < verdicts->len; i++)
        wanted |= ((struct verdict *)verdicts->pdata[i])->is.array_id != NULL;
    if (!wanted)
        return;
    g_autoptr(GHashTable) arrays = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!errand->manager->accounting->list_queued_arrays(errand->query.deadline, arrays, NULL)) {
        /* An empty text says that the queue is not known. */
        errand->arrays = g_strdup("");
        return;
    }
    g_autofree char **ids = (char **)g_hash_table_get_keys_as_array(arrays, NULL);
    g_autofree char *joined = g_strjoinv(" ", ids);
    errand->arrays = g_strconcat(" ", joined, " ", NULL);
}

void errand_ask(struct errand *errand)
{
    GPtrArray *verdicts = errand->answer.verdicts;
    double begun = clock_steady();
    errand->query.now = clock_trusted();
    bool answered =
        errand->manager->accounting->list(&errand->query, &errand->answer, &errand->error);
    if (errand->kind == ERRAND_OPEN)
        open_batch_filter(&errand->batch, verdicts);
    for (unsigned i = 0; i < verdicts->len; i++) {
        struct verdict *verdict = verdicts->pdata[i];
        verdict->values[VERDICT_ASKED] = errand->query.now;
        if (errand->cluster) {
            g_free(verdict->is.cluster);
            verdict->is.cluster = description_text(errand->cluster);
        }
    }
    if (answered && errand->kind == ERRAND_RECENT)
        ask_for_arrays(errand);
    errand->took = clock_steady() - begun;
}

bool errand_store_some(struct errand *errand, store_t *store)
{
    const GPtrArray *verdicts = errand->answer.verdicts;
    struct findings *findings = &errand->comparison.findings;
    if (*errand->answer.incomplete)
        g_strlcpy(findings->incomplete, errand->answer.incomplete, sizeof findings->incomplete);
    unsigned end = MIN(errand->stored + STORED_AT_ONCE, verdicts->len);
    for (; errand->stored < end; errand->stored++) {
        struct verdict *verdict = verdicts->pdata[errand->stored];
        if (errand->comparison.requested)
            findings_add_verdict(store, &errand->comparison, verdict);
        else
            errand->news += runs_store_verdict(store, verdict);
    }
    return errand->stored == verdicts->len;
}
