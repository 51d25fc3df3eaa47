#include "node/sources/gpu/holder.h"

#include "node/sources/gpu/claims.h"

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

bool holder_is_constrained(const struct gpu_holder *holder, const struct gpu_reading *reading,
                           const struct gpu *gpu)
{
    const struct gpu_rules *rules = &holder->description->rules;
    const GArray *claims = holder->description->claims;
    if (holder_holds_by_use(holder))
        return true;
    bool one_vendor = ((struct gpu *)reading->gpus->pdata[0])->vendor ==
                      ((struct gpu *)reading->gpus->pdata[reading->gpus->len - 1])->vendor;
    if (rules->among || one_vendor)
        return rules->constrained && claim_counts_minor(rules->among, gpu->minor);
    /* Without a list of device files, a scheduler surely knows only the vendor that it detects. */
    const struct gpu_claim first = claims->len > 0 ? g_array_index(claims, struct gpu_claim, 0)
                                                   : claim_by_number(CLAIM_BY_POSITION, 0);
    return rules->constrained && gpu->vendor == claim_vendor(&first, reading);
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
