#include "store/usage/gpu_models.h"

#include <string.h>

#include "model/gpu_model.h"

enum { MODEL, TYPE };

void gpu_models_note(store_t *store, const struct record *record, const char *type)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned n = 0; n < record->nodes->len; n++) {
        const struct job_usage *node = record->nodes->pdata[n];
        ITEMS_FOREACH (gpu, &node->gpus)
            if (*gpu->labels[GPU_MODEL] && gpu->held != HELD_NO)
                g_hash_table_add(seen, gpu->labels[GPU_MODEL]);
    }
    g_autoptr(GList) models = g_hash_table_get_keys(seen);
    for (const GList *model = models; model; model = model->next)
        sql_run(store->db,
                "INSERT INTO gpu_models (model, type) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                sql_text(model->data), sql_text(type && !models->next ? type : ""));
}

gpu_models *gpu_models_load(store_t *store)
{
    GPtrArray *pairs = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(sql_rows) rows =
        sql_query_with(store->db, "SELECT model, type FROM gpu_models ORDER BY model", NULL, 0);
    while (sql_next(rows))
        g_ptr_array_add(pairs, g_strdupv((char *[]){ (char *)sql_get_text(rows, MODEL),
                                                     (char *)sql_get_text(rows, TYPE), NULL }));
    return pairs;
}

static bool are_same(const char *one, const char *other)
{
    g_autofree char *key = gpu_model_key(one), *other_key = gpu_model_key(other);
    return strcmp(key, other_key) == 0;
}

/* Kinds of evidence that a name means a model, the strongest first. */
enum evidence { SEEN_TOGETHER, SAME_NAME, SHORT_FOR, EVIDENCE_COUNT };

static bool speaks_for(enum evidence evidence, char *const *pair, const char *name,
                       const char *card)
{
    return evidence == SEEN_TOGETHER ? strcmp(pair[TYPE], name) == 0
           : evidence == SAME_NAME   ? are_same(card, pair[MODEL])
                                     : gpu_type_fits(card, pair[MODEL]);
}

char *gpu_models_name(const gpu_models *models, const char *name)
{
    if (!*name)
        return g_strdup(name);
    g_autofree char *card = gpu_type_card(name);
    const char *found = NULL;
    bool ambiguous = false;
    for (int evidence = 0; evidence < EVIDENCE_COUNT && !found; evidence++)
        for (unsigned i = 0; i < models->len; i++) {
            char *const *pair = models->pdata[i];
            if (!speaks_for(evidence, pair, name, card))
                continue;
            ambiguous |= found && !are_same(found, pair[MODEL]);
            found = pair[MODEL];
        }
    return g_strdup(found && !ambiguous ? found : *card ? card : GPU_MODEL_UNKNOWN);
}
