#include "cli/view/gpu_use.h"

#include "util/foreach.h"
#include "util/number.h"

/* Less than this is shown as 0%. Comparisons with an unknown value are false. */
#define IDLE_BELOW 0.005

const char *gpu_state_name(enum gpu_state state)
{
    static const char *const names[] = {
        [GPU_STATE_UNKNOWN] = "-",         [GPU_STATE_LOST] = "lost",
        [GPU_STATE_RELEASED] = "released", [GPU_STATE_TRESPASS] = "trespass",
        [GPU_STATE_SLICED] = "mig",        [GPU_STATE_BUSY] = "busy",
        [GPU_STATE_IDLE] = "idle",         [GPU_STATE_HELD] = "held",
        [GPU_STATE_IN_USE] = "in-use",     [GPU_STATE_FREE] = "free",
        [GPU_STATE_FAULTY] = "faulty",
    };
    return names[state];
}

double gpu_activity(const struct gpu *gpu)
{
    return known_or(gpu->values[GPU_UTILIZATION], gpu->values[GPU_SM_ACTIVITY]);
}

bool job_gpu_is_idle(const struct job_gpu *use)
{
    return use->held == HELD_YES && use->gpu &&
           known_or(use->values[JOB_GPU_UTILIZATION], gpu_activity(use->gpu)) < IDLE_BELOW;
}

bool job_gpu_is_trespass(const struct job_gpu *use)
{
    return use->values[JOB_GPU_TRESPASS] > 0;
}

/* While it is not known what some job holds, no GPU can be called free. */
static bool holdings_are_known(const struct snapshot *snapshot)
{
    POINTERS_FOREACH (const struct job, job, snapshot->jobs)
        if (!known(job->values[JOB_GPUS]))
            return false;
    return true;
}

static enum gpu_state state_of(const struct gpu_use *use, bool released, bool may_be_free)
{
    bool held = false, trespass = false;
    ELEMENTS_FOREACH (const struct gpu_user, user, use->users) {
        held |= user->use->held == HELD_YES;
        trespass |= job_gpu_is_trespass(user->use);
    }
    const struct gpu *gpu = use->gpu;
    if (released)
        return GPU_STATE_RELEASED;
    if (gpu->values[GPU_UP] == 0)
        return GPU_STATE_LOST;
    if (trespass)
        return GPU_STATE_TRESPASS;
    if (gpu->mig_enabled && !gpu_is_instance(gpu))
        return GPU_STATE_SLICED;
    if (gpu_activity(gpu) >= IDLE_BELOW)
        return GPU_STATE_BUSY;
    if (held)
        return known(gpu_activity(gpu)) ? GPU_STATE_IDLE : GPU_STATE_HELD;
    if (use->users->len > 0 || use->other_processes > 0)
        return GPU_STATE_IN_USE;
    return may_be_free ? GPU_STATE_FREE : GPU_STATE_UNKNOWN;
}

static void find_users(const struct snapshot *snapshot, GArray *uses)
{
    g_autoptr(GHashTable) by_gpu = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < uses->len; i++)
        g_hash_table_insert(by_gpu, snapshot->gpus->gpus->pdata[i],
                            &g_array_index(uses, struct gpu_use, i));
    POINTERS_FOREACH (const struct job, job, snapshot->jobs) {
        for (unsigned j = 0; j < job->gpus->len; j++) {
            struct gpu_user user = { job, &g_array_index(job->gpus, struct job_gpu, j) };
            struct gpu_use *use = g_hash_table_lookup(by_gpu, user.use->gpu);
            if (!use)
                continue;
            g_array_append_val(use->users, user);
            use->other_processes -= MIN(user.use->processes, use->other_processes);
        }
    }
}

static void gpu_use_clear(void *use)
{
    g_array_unref(((struct gpu_use *)use)->users);
}

GArray *gpu_uses(const struct snapshot *snapshot)
{
    GArray *uses = g_array_new(FALSE, FALSE, sizeof(struct gpu_use));
    g_array_set_clear_func(uses, gpu_use_clear);
    POINTERS_FOREACH (const struct gpu, gpu, snapshot->gpus->gpus) {
        struct gpu_use use = { .gpu = gpu,
                               .users = g_array_new(FALSE, FALSE, sizeof(struct gpu_user)),
                               .other_processes = gpu->processes ? gpu->processes->len : 0 };
        g_array_append_val(uses, use);
    }
    find_users(snapshot, uses);
    bool holdings_known = holdings_are_known(snapshot), card_taken = false, faulty = false;
    ELEMENTS_FOREACH (struct gpu_use, use, uses) {
        const double *values = use->gpu->values;
        if (!gpu_is_instance(use->gpu)) {
            card_taken = use->users->len > 0;
            faulty = values[GPU_ECC_UNCORRECTED] > 0 || values[GPU_FAULT_XIDS] > 0;
        }
        use->state = state_of(use, snapshot->gpus->released, holdings_known && !card_taken);
        if (faulty && use->state == GPU_STATE_FREE)
            use->state = GPU_STATE_FAULTY;
    }
    return uses;
}
