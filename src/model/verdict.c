#include "model/verdict.h"

#include "util/number.h"

const char *const state_names[] = { STATE_RUNNING, STATE_ENDED, STATE_LOST, "completed",
                                    "failed",      "cancelled", "timeout",  "out_of_memory",
                                    "node_fail",   "preempted", "requeued", NULL };

struct verdict *verdict_new(void)
{
    struct verdict *verdict = g_new0(struct verdict, 1);
    job_identity_init(&verdict->is);
    set_unknown(verdict->values, VERDICT_VALUE_COUNT);
    return verdict;
}

void verdict_free(struct verdict *verdict)
{
    if (!verdict)
        return;
    job_identity_clear(&verdict->is);
    g_free(verdict->manager);
    g_free(verdict->state);
    g_free(verdict->hosts);
    g_clear_pointer(&verdict->host_names, g_ptr_array_unref);
    g_free(verdict->gpu_model);
    g_free(verdict);
}
