#include "model/message.h"

#include <string.h>

#include "util/number.h"

struct message *message_new(void)
{
    struct message *self = g_new0(struct message, 1);
    set_unknown(self->values, MESSAGE_VALUE_COUNT);
    self->parts = parts_new();
    self->resources = g_array_new(FALSE, FALSE, sizeof(struct message_resource));
    self->gpus = g_array_new(FALSE, FALSE, sizeof(struct message_gpu));
    self->rails = g_array_new(FALSE, FALSE, sizeof(struct message_rail));
    self->readings = g_array_new(FALSE, FALSE, sizeof(struct reading));
    return self;
}

void message_free(struct message *self)
{
    if (!self)
        return;
    g_free(self->node);
    g_free(self->version);
    g_ptr_array_unref(self->parts);
    g_array_unref(self->resources);
    g_array_unref(self->gpus);
    g_array_unref(self->rails);
    g_array_unref(self->readings);
    g_free(self);
}

static bool was_up(const GArray *rails, const char *name)
{
    for (unsigned i = 0; i < rails->len; i++)
        if (strcmp(g_array_index(rails, struct message_rail, i).name, name) == 0)
            return g_array_index(rails, struct message_rail, i).values[MESSAGE_RAIL_WAS_UP] > 0;
    return false;
}

void message_swap_sample(struct message *state, struct message *sample)
{
    for (unsigned i = 0; i < sample->rails->len; i++) {
        struct message_rail *rail = &g_array_index(sample->rails, struct message_rail, i);
        rail->values[MESSAGE_RAIL_WAS_UP] =
            rail->values[MESSAGE_RAIL_UP] > 0 || was_up(state->rails, rail->name);
    }
    struct message earlier = *state, later = *sample;
    *state = later;
    *sample = earlier;
    state->parts = earlier.parts;
    sample->parts = later.parts;
}

const struct message_resource *message_resource(const struct message *self, const char *name)
{
    for (unsigned i = 0; i < self->resources->len; i++)
        if (strcmp(g_array_index(self->resources, struct message_resource, i).name, name) == 0)
            return &g_array_index(self->resources, struct message_resource, i);
    return NULL;
}
