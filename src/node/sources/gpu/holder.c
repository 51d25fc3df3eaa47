#include "node/sources/gpu/holder.h"

/* Labels change when a card is lost, so they serve only where there is nothing better. */
static char *key_of(const struct gpu *gpu)
{
    return *gpu->card_uuid ? g_strdup_printf("%s/%d", gpu->card_uuid, gpu->instance)
                           : g_strdup(gpu->label);
}

void holder_note_use(struct job_description *description, const struct gpu *gpu)
{
    if (!gpu->mig_enabled && g_hash_table_size(description->used) < CLAIM_LIMIT)
        g_hash_table_add(description->used, key_of(gpu));
}

bool holder_is_constrained(const struct gpu_holder *holder, const struct gpu *gpu)
{
    const struct gpu_rules *rules = &holder->description->rules;
    return holder_holds_by_use(holder) ||
           (rules->constrained && claim_counts_minor(rules->among, gpu->minor));
}

GPtrArray *holder_used(const struct gpu_holder *holder, const struct gpu_reading *reading)
{
    GHashTable *keys = holder->description->used;
    GPtrArray *used = g_ptr_array_new();
    for (unsigned i = 0; g_hash_table_size(keys) > 0 && i < reading->gpus->len; i++) {
        g_autofree char *key = key_of(reading->gpus->pdata[i]);
        if (g_hash_table_contains(keys, key))
            g_ptr_array_add(used, reading->gpus->pdata[i]);
    }
    return used;
}
