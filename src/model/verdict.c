#include "model/verdict.h"

#include "util/number.h"

const char *const state_names[] = { STATE_RUNNING, STATE_ENDED, STATE_LOST, "completed",
                                    "failed",      "cancelled", "timeout",  "out_of_memory",
                                    "node_fail",   "preempted", "requeued", NULL };

struct verdict *verdict_new(void)
{
    struct verdict *self = g_new0(struct verdict, 1);
    job_identity_init(&self->is);
    set_unknown(self->values, VERDICT_VALUE_COUNT);
    return self;
}

void verdict_free(struct verdict *self)
{
    if (!self)
        return;
    job_identity_clear(&self->is);
    g_free(self->manager);
    g_free(self->state);
    g_free(self->hosts);
    g_clear_pointer(&self->host_names, g_ptr_array_unref);
    g_free(self->gpu_model);
    g_free(self);
}
