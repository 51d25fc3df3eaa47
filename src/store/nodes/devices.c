#include "store/nodes/devices.h"

#include <string.h>

#include "util/number.h"

/* After a boot, drivers may come up well after the agent. */
#define GRACE_SECONDS 300
/* Longer than a maintenance window. By then the device was removed on purpose, or was reported. */
#define MEMORY_SECONDS (7 * 86400)

#define GPU(array, i) (&g_array_index(array, struct message_gpu, i))
#define RAIL(array, i) (&g_array_index(array, struct message_rail, i))

/* Ages a missing device. False once it is to be forgotten. */
static bool miss(double *missed_at, double *up, double now)
{
    *missed_at = known_or(*missed_at, now);
    *up = *up == 0 || now - *missed_at >= GRACE_SECONDS ? 0 : UNKNOWN;
    return now - *missed_at < MEMORY_SECONDS;
}

static const struct message_gpu *with_uuid(const GArray *gpus, const char *uuid)
{
    for (unsigned i = 0; i < gpus->len; i++)
        if (strcmp(GPU(gpus, i)->uuid, uuid) == 0)
            return GPU(gpus, i);
    return NULL;
}

static const struct message_gpu *with_label(const GArray *gpus, const char *label)
{
    for (unsigned i = 0; i < gpus->len; i++)
        if (strcmp(GPU(gpus, i)->label, label) == 0)
            return GPU(gpus, i);
    return NULL;
}

static unsigned count_cards(const GArray *gpus)
{
    unsigned count = 0;
    for (unsigned i = 0; i < gpus->len; i++)
        count += message_gpu_is_card(GPU(gpus, i));
    return count;
}

/* A restarted agent may see that a card is down but not know its UUID, so use the remembered
 * one. */
static void recall_uuids(const GArray *before, GArray *gpus)
{
    for (unsigned i = 0; i < gpus->len; i++) {
        struct message_gpu *card = GPU(gpus, i);
        const struct message_gpu *was = *card->uuid ? NULL : with_label(before, card->label);
        if (was && !with_uuid(gpus, was->uuid))
            g_strlcpy(card->uuid, was->uuid, sizeof card->uuid);
    }
}

static bool has_successor(const struct message_gpu *was, const GArray *before, const GArray *gpus)
{
    const struct message_gpu *now = with_label(gpus, was->label);
    return now && !with_uuid(before, now->uuid);
}

static void add_missing_card(struct message *sample, const struct message_gpu *was)
{
    struct message_gpu card = *was;
    double *values = card.values;
    set_unknown(values, MESSAGE_GPU_VALUE_COUNT);
    if (!(sample->values[MESSAGE_GPUS_RELEASED] > 0)) {
        values[MESSAGE_GPU_UP] = was->values[MESSAGE_GPU_UP];
        values[MESSAGE_GPU_MISSED_AT] = was->values[MESSAGE_GPU_MISSED_AT];
        if (!miss(&values[MESSAGE_GPU_MISSED_AT], &values[MESSAGE_GPU_UP],
                  sample->values[MESSAGE_TIME]))
            return;
    }
    /* The cards after it have been renumbered, so another may have its label now. */
    for (unsigned n = 0; with_label(sample->gpus, card.label); n++)
        g_snprintf(card.label, sizeof card.label, "lost-%u", n);
    if (sample->gpus->len < MESSAGE_DEVICE_LIMIT)
        g_array_append_val(sample->gpus, card);
}

/* Cards count as missing only while there are fewer than before; otherwise they were replaced. A
 * card whose number a new card has taken is the last to be counted as missing. */
static void remember_cards(const GArray *before, struct message *sample)
{
    GArray *gpus = sample->gpus;
    unsigned cards = count_cards(gpus), had = count_cards(before);
    recall_uuids(before, gpus);
    for (unsigned i = 0; i < gpus->len; i++)
        GPU(gpus, i)->values[MESSAGE_GPU_MISSED_AT] = UNKNOWN;
    for (int succeeded = 0; succeeded < 2; succeeded++)
        for (unsigned i = 0; i < before->len && cards < had; i++) {
            const struct message_gpu *was = GPU(before, i);
            if (message_gpu_is_card(was) && !with_uuid(gpus, was->uuid) &&
                has_successor(was, before, gpus) == succeeded) {
                add_missing_card(sample, was);
                cards++;
            }
        }
}

static struct message_rail *find_rail(const GArray *rails, const char *name)
{
    for (unsigned i = 0; i < rails->len; i++)
        if (strcmp(RAIL(rails, i)->name, name) == 0)
            return RAIL(rails, i);
    return NULL;
}

static unsigned count_rails(const GArray *rails, const char *kind)
{
    unsigned count = 0;
    for (unsigned i = 0; i < rails->len; i++)
        count += strcmp(RAIL(rails, i)->kind, kind) == 0;
    return count;
}

/* As with cards: if there are as many rails of its kind as before, a rail was only renamed. */
static void remember_rails(const GArray *before, GArray *rails, double now)
{
    for (unsigned i = 0; i < rails->len; i++) {
        double *values = RAIL(rails, i)->values;
        values[MESSAGE_RAIL_WAS_UP] = values[MESSAGE_RAIL_UP] > 0;
        values[MESSAGE_RAIL_MISSED_AT] = UNKNOWN;
    }
    for (unsigned i = 0; i < before->len; i++) {
        struct message_rail rail = *RAIL(before, i), *current = find_rail(rails, rail.name);
        double *values = rail.values;
        if (!(values[MESSAGE_RAIL_WAS_UP] > 0))
            continue;
        values[MESSAGE_RAIL_RATE] = values[MESSAGE_RAIL_ERRORS] = UNKNOWN;
        if (current)
            current->values[MESSAGE_RAIL_WAS_UP] = 1;
        else if (rails->len < MESSAGE_DEVICE_LIMIT &&
                 count_rails(rails, rail.kind) < count_rails(before, rail.kind) &&
                 miss(&values[MESSAGE_RAIL_MISSED_AT], &values[MESSAGE_RAIL_UP], now))
            g_array_append_val(rails, rail);
    }
}

void devices_remember(const struct message *state, struct message *sample)
{
    remember_cards(state->gpus, sample);
    remember_rails(state->rails, sample->rails, sample->values[MESSAGE_TIME]);
}

void devices_wait_anew(struct message *state)
{
    for (unsigned i = 0; i < state->gpus->len; i++)
        if (GPU(state->gpus, i)->values[MESSAGE_GPU_UP] != 0)
            GPU(state->gpus, i)->values[MESSAGE_GPU_MISSED_AT] = UNKNOWN;
    for (unsigned i = 0; i < state->rails->len; i++)
        if (RAIL(state->rails, i)->values[MESSAGE_RAIL_UP] != 0)
            RAIL(state->rails, i)->values[MESSAGE_RAIL_MISSED_AT] = UNKNOWN;
}

void devices_forget(struct message *state)
{
    g_array_set_size(state->gpus, 0);
    g_array_set_size(state->rails, 0);
}
