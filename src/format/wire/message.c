#include "format/wire/message.h"

#include <string.h>

#include "util/number.h"

struct message *message_new(void)
{
    struct message *message = g_new0(struct message, 1);
    set_unknown(message->values, MESSAGE_VALUE_COUNT);
    message->usages = job_usages_new();
    message->origins = g_array_new(FALSE, FALSE, sizeof(struct message_origin));
    message->resources = g_array_new(FALSE, FALSE, sizeof(struct message_resource));
    message->gpus = g_array_new(FALSE, FALSE, sizeof(struct message_gpu));
    message->rails = g_array_new(FALSE, FALSE, sizeof(struct message_rail));
    message->readings = g_array_new(FALSE, FALSE, sizeof(struct reading));
    return message;
}

void message_free(struct message *message)
{
    if (!message)
        return;
    g_free(message->node);
    g_free(message->version);
    g_ptr_array_unref(message->usages);
    g_array_unref(message->origins);
    g_array_unref(message->resources);
    g_array_unref(message->gpus);
    g_array_unref(message->rails);
    g_array_unref(message->readings);
    g_free(message);
}

bool message_gpu_is_card(const struct message_gpu *gpu)
{
    return !strchr(gpu->label, '.');
}

void message_swap_sample(struct message *state, struct message *sample)
{
    struct message earlier = *state, later = *sample;
    *state = later;
    *sample = earlier;
    state->usages = earlier.usages;
    sample->usages = later.usages;
    state->origins = earlier.origins;
    sample->origins = later.origins;
}
