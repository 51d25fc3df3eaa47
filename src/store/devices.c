#include "store/devices.h"

#include <string.h>

#include "util/number.h"

/* After a boot, drivers may come up well after the agent. */
#define GRACE_SECONDS 300
/* By then it was taken out on purpose, or somebody has been told. */
#define MEMORY_SECONDS 86400

#define GPU(array, i) (&g_array_index(array, struct message_gpu, i))
#define RAIL(array, i) (&g_array_index(array, struct message_rail, i))

/* Ages a missing device. False once it is to be forgotten. */
static bool miss(double *missed_at, double *up, double now)
{
    *missed_at = known_or(*missed_at, now);
    *up = *up == 0 || now - *missed_at >= GRACE_SECONDS ? 0 : UNKNOWN;
    return now - *missed_at < MEMORY_SECONDS;
}

static bool has_card(const GArray *gpus, unsigned count, const struct message_gpu *card)
{
    for (unsigned i = 0; i < count; i++)
        if (strcmp(GPU(gpus, i)->uuid, card->uuid) == 0)
            return true;
    return false;
}

static bool has_label(const GArray *gpus, const char *label)
{
    for (unsigned i = 0; i < gpus->len; i++)
        if (strcmp(GPU(gpus, i)->label, label) == 0)
            return true;
    return false;
}

static bool is_card(const struct message_gpu *gpu)
{
    return !strchr(gpu->label, '.');
}

static unsigned count_cards(const GArray *gpus)
{
    unsigned count = 0;
    for (unsigned i = 0; i < gpus->len; i++)
        count += is_card(GPU(gpus, i));
    return count;
}

/* Cards are missing only while there are fewer than before: otherwise they were exchanged. */
static void remember_cards(const GArray *before, GArray *gpus, double now)
{
    unsigned listed = gpus->len, cards = count_cards(gpus), had = count_cards(before);
    for (unsigned i = 0; i < listed; i++)
        GPU(gpus, i)->values[MESSAGE_GPU_MISSED_AT] = UNKNOWN;
    for (unsigned i = 0; i < before->len && cards < had && gpus->len < MESSAGE_DEVICE_LIMIT; i++) {
        const struct message_gpu *was = GPU(before, i);
        if (!is_card(was) || has_card(gpus, listed, was))
            continue;
        struct message_gpu card = *was;
        set_unknown(card.values, MESSAGE_GPU_VALUE_COUNT);
        card.values[MESSAGE_GPU_UP] = was->values[MESSAGE_GPU_UP];
        card.values[MESSAGE_GPU_MISSED_AT] = was->values[MESSAGE_GPU_MISSED_AT];
        /* The cards behind it have moved up, so its number may be another's now. */
        for (unsigned n = 0; has_label(gpus, card.label); n++)
            g_snprintf(card.label, sizeof card.label, "lost-%u", n);
        if (miss(&card.values[MESSAGE_GPU_MISSED_AT], &card.values[MESSAGE_GPU_UP], now))
            g_array_append_val(gpus, card);
        cards++;
    }
}

static struct message_rail *find_rail(const GArray *rails, unsigned count, const char *name)
{
    for (unsigned i = 0; i < count; i++)
        if (strcmp(RAIL(rails, i)->name, name) == 0)
            return RAIL(rails, i);
    return NULL;
}

static void remember_rails(const GArray *before, GArray *rails, double now)
{
    unsigned listed = rails->len;
    for (unsigned i = 0; i < listed; i++) {
        double *values = RAIL(rails, i)->values;
        values[MESSAGE_RAIL_WAS_UP] = values[MESSAGE_RAIL_UP] > 0;
        values[MESSAGE_RAIL_MISSED_AT] = UNKNOWN;
    }
    for (unsigned i = 0; i < before->len; i++) {
        struct message_rail rail = *RAIL(before, i), *is = find_rail(rails, listed, rail.name);
        double *values = rail.values;
        if (!(values[MESSAGE_RAIL_WAS_UP] > 0))
            continue;
        values[MESSAGE_RAIL_RATE] = values[MESSAGE_RAIL_ERRORS] = UNKNOWN;
        if (is)
            is->values[MESSAGE_RAIL_WAS_UP] = 1;
        else if (rails->len < MESSAGE_DEVICE_LIMIT &&
                 miss(&values[MESSAGE_RAIL_MISSED_AT], &values[MESSAGE_RAIL_UP], now))
            g_array_append_val(rails, rail);
    }
}

void devices_remember(const struct message *state, struct message *sample)
{
    remember_cards(state->gpus, sample->gpus, sample->values[MESSAGE_TIME]);
    remember_rails(state->rails, sample->rails, sample->values[MESSAGE_TIME]);
}
