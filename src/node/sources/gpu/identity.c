#include "node/sources/gpu/identity.h"

#include <string.h>

#include "node/sources/gpu/device.h"
#include "node/sources/gpu/vendor.h"
#include "util/number.h"

static bool is_named(const struct gpu *card)
{
    return *card->uuid || *card->pci;
}

static bool is_same_card(const struct gpu *a, const struct gpu *b)
{
    if (*a->uuid && *b->uuid)
        return g_str_equal(a->uuid, b->uuid);
    if (*a->pci && *b->pci)
        return g_str_equal(a->pci, b->pci);
    return a->index == b->index;
}

/* The card's place in the list, or -1. */
static int find_card(const GPtrArray *gpus, const struct gpu *card, bool named_only)
{
    for (unsigned i = 0; i < gpus->len; i++) {
        const struct gpu *other = gpus->pdata[i];
        if (!gpu_is_instance(other) && (!named_only || is_named(other)) &&
            is_same_card(card, other))
            return (int)i;
    }
    return -1;
}

static bool has_label(const GPtrArray *gpus, const char *label)
{
    for (unsigned i = 0; i < gpus->len; i++)
        if (g_str_equal(((struct gpu *)gpus->pdata[i])->label, label))
            return true;
    return false;
}

/* Inserts the card at earlier[from], with its instances, at gpus[at]. */
static void insert_card(GPtrArray *gpus, unsigned at, const GPtrArray *earlier, unsigned from,
                        int index, const char *label, double up)
{
    do {
        struct gpu *copy = gpu_identity(earlier->pdata[from], up);
        copy->index = index;
        g_snprintf(copy->label, sizeof copy->label, gpu_is_instance(copy) ? "%s.%d" : "%s", label,
                   copy->instance);
        g_ptr_array_insert(gpus, (int)at++, copy);
    } while (++from < earlier->len && gpu_is_instance(earlier->pdata[from]));
}

void gpu_recall_down(struct gpu_reading *reading, const struct gpu_reading *earlier)
{
    GPtrArray *gpus = reading->gpus;
    for (unsigned i = 0; i < gpus->len; i++) {
        struct gpu card = *(struct gpu *)gpus->pdata[i];
        bool has_instances = i + 1 < gpus->len && gpu_is_instance(gpus->pdata[i + 1]);
        if (gpu_is_instance(&card) || card.values[GPU_UP] != 0 || has_instances)
            continue;
        int from = find_card(earlier->gpus, &card, true);
        if (from < 0)
            continue;
        const struct gpu *before = earlier->gpus->pdata[from];
        /* An index is weak evidence: the card that had it may answer under another one now. */
        if ((*card.uuid && !*before->uuid) ||
            (!is_named(&card) && find_card(gpus, before, true) >= 0))
            continue;
        g_ptr_array_remove_index(gpus, i);
        insert_card(gpus, i, earlier->gpus, (unsigned)from, card.index, card.label, 0);
        memcpy(((struct gpu *)gpus->pdata[i])->values, card.values, sizeof card.values);
    }
}

/* An unknown index comes last. The sort is stable, so instances stay behind their card. */
static int by_index(const void *a, const void *b)
{
    unsigned first = (*(struct gpu *const *)a)->index, second = (*(struct gpu *const *)b)->index;
    return compare_numbers(first, second);
}

void gpu_recall_missing(struct gpu_reading *reading, const struct gpu_reading *earlier,
                        const root *node)
{
    double up = reading->released ? UNKNOWN : 0;
    GPtrArray *gpus = reading->gpus;
    bool unlisted = gpus->len == 0;
    for (unsigned i = 0, added = 0; i < earlier->gpus->len && added < GPU_CARD_LIMIT; i++) {
        struct gpu card = *(struct gpu *)earlier->gpus->pdata[i];
        const struct gpu_vendor *vendor = gpu_vendors[card.vendor];
        if (gpu_is_instance(&card) || (vendor->has_dropped && vendor->has_dropped(node, &card)) ||
            (!unlisted && (!is_named(&card) || find_card(gpus, &card, false) >= 0)))
            continue;
        /* When a card vanishes, a later one takes its index, so the lost card needs a new label. */
        for (int n = 0; has_label(gpus, card.label); n++) {
            card.index = -1;
            g_snprintf(card.label, sizeof card.label, "lost-%d", n);
        }
        insert_card(gpus, gpus->len, earlier->gpus, i, card.index, card.label, up);
        added++;
    }
    g_ptr_array_sort(gpus, by_index);
}
