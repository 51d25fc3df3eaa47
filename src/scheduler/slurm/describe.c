/* What a Slurm job's processes tell. */
#include "scheduler/slurm/slurm.h"

#include <string.h>

#include "scheduler/slurm/config.h"
#include "scheduler/slurm/gres.h"
#include "util/number.h"
#include "util/text.h"

static bool in_step(const struct job_process *process, const char *step)
{
    const char *rest = text_after(process->folder, step);
    return rest && (!*rest || *rest == '/');
}

/* Only these steps are told of the whole job; srun hands their variables on to other nodes. */
static bool in_whole_job_step(const struct job_process *process)
{
    return in_step(process, "step_batch") || in_step(process, "step_interactive");
}

static double count_of(const struct job_process *process, const char *name)
{
    return parse_count(job_process_variable(process, name));
}

/* Under a SLUID only the title "slurmstepd: [3385.batch]" has the id, and only root's counts. */
static char *id_from_title(const struct job_view *view)
{
    for (unsigned i = 0; i < view->processes->len; i++) {
        const struct job_process *process = view->processes->pdata[i];
        const char *slash = strchr(process->folder, '/');
        if (!process->title || !slash || strcmp(slash, "/slurm") != 0 ||
            !g_str_has_prefix(process->title, "slurmstepd"))
            continue;
        const char *at = strchr(process->title, '[');
        uint64_t id;
        if (at && (at++, scan_digits(&at, &id)) && *at == '.')
            return g_strdup_printf("%" G_GUINT64_FORMAT, id);
    }
    return NULL;
}

static bool has_job_variables(const struct job_process *process)
{
    return process->variables[0] && !g_str_has_suffix(process->folder, "/slurm") &&
           (!in_step(process, "step_extern") || job_process_variable(process, "SLURM_JOB_ID"));
}

static double find_owner(const struct job_view *view)
{
    bool root_runs_the_job = false;
    for (unsigned i = 0; i < view->processes->len; i++) {
        const struct job_process *process = view->processes->pdata[i];
        if (process->uid > 0 && !g_str_has_suffix(process->folder, "/slurm"))
            return process->uid;
        root_runs_the_job |= process->uid == 0 && has_job_variables(process);
    }
    return known_or(view->folder_owner, root_runs_the_job ? 0 : UNKNOWN);
}

static bool claims_another_id(const struct job_process *process, const char *id)
{
    const char *claimed = job_process_variable(process, "SLURM_JOB_ID");
    return claimed && id && strcmp(claimed, id) != 0;
}

/* The oldest process of each step, which is the one that Slurm itself started. Those that claim
 * to be of another job are heard only when there is no other. */
static GPtrArray *find_witnesses(const struct job_view *view, const char *id)
{
    GPtrArray *witnesses = g_ptr_array_new();
    g_autoptr(GHashTable) steps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int doubtful = 0; doubtful < 2 && witnesses->len == 0; doubtful++)
        for (unsigned i = 0; i < view->processes->len; i++) {
            struct job_process *process = view->processes->pdata[i];
            if (has_job_variables(process) && claims_another_id(process, id) == doubtful &&
                g_hash_table_add(steps, g_strndup(process->folder, strcspn(process->folder, "/"))))
                g_ptr_array_insert(witnesses, in_whole_job_step(process) ? 0 : -1, process);
        }
    return witnesses;
}

static void read_identity(const struct job_process *process, struct job_identity *is)
{
    is->name = job_process_text(process, "SLURM_JOB_NAME");
    is->account = job_process_text(process, "SLURM_JOB_ACCOUNT");
    is->queue = job_process_text(process, "SLURM_JOB_PARTITION");
    is->nodes = count_of(process, "SLURM_JOB_NUM_NODES");
    is->restarts = known_or(count_of(process, "SLURM_RESTART_COUNT"), 0);
    if (!is->cluster)
        is->cluster = job_process_text(process, "SLURM_CLUSTER_NAME");
    double array = count_of(process, "SLURM_ARRAY_JOB_ID");
    double index = count_of(process, "SLURM_ARRAY_TASK_ID");
    if (known(array + index)) {
        is->array_id = g_strdup_printf("%.0f", array);
        is->array_index = index;
        is->array_size = count_of(process, "SLURM_ARRAY_TASK_COUNT");
    }
    double limit =
        count_of(process, "SLURM_JOB_END_TIME") - count_of(process, "SLURM_JOB_START_TIME");
    /* A job with no limit is given an end one year away. */
    if (limit > 0)
        is->time_limit = limit < 365 * 86400 ? limit : INFINITY;
}

static void read_allocation(const struct job_process *process, struct job_description *out)
{
    if (!in_whole_job_step(process))
        return;
    out->cpus = count_of(process, "SLURM_CPUS_ON_NODE");
    double mebibytes = known_or(count_of(process, "SLURM_MEM_PER_NODE"),
                                count_of(process, "SLURM_MEM_PER_CPU") * out->cpus);
    out->memory = mebibytes > 0 ? mebibytes * MIB : UNKNOWN;
    out->is.tasks = count_of(process, "SLURM_NTASKS");
    out->is.cpus_per_task = count_of(process, "SLURM_CPUS_PER_TASK");
    out->is.cpus_per_gpu = count_of(process, "SLURM_CPUS_PER_GPU");
    out->is.memory_per_cpu = count_of(process, "SLURM_MEM_PER_CPU") * MIB;
}

/* Marks a claim as a part of its GPU. False if the variables leave that part in doubt. */
static bool set_part(struct gpu_claim *claim, const struct job_process *process, const gres *table,
                     unsigned position, unsigned gpus)
{
    double shards = count_of(process, "SLURM_SHARDS_ON_NODE");
    double percent = count_of(process, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
    if (shards > 0) {
        claim->kind = GPU_KIND_SHARD;
        claim->part = shards / gpus / gres_units(table, GPU_KIND_SHARD, position);
        return gpus == 1 && claim->part <= 1;
    }
    if (percent > 0 && percent <= 100) {
        claim->kind = GPU_KIND_MPS;
        claim->part = percent / 100;
        /* Users set this variable too, for an MPS daemon of their own on a whole GPU. */
        return gres_offers(table, GPU_KIND_MPS);
    }
    return true;
}

/* A number in CUDA_VISIBLE_DEVICES counts from 0 within the job and says nothing, but a name there
 * is better than Slurm's number for the same device. */
static bool read_claims(const struct job_process *process, const char *numbers, const gres *table,
                        GArray *claims)
{
    g_auto(GStrv) own = g_strsplit(numbers ?: "", ",", CLAIM_LIMIT);
    g_auto(GStrv) visible =
        g_strsplit(job_process_variable(process, "CUDA_VISIBLE_DEVICES") ?: "", ",", CLAIM_LIMIT);
    GStrv items = own[0] ? own : visible;
    unsigned count = g_strv_length(items);
    bool paired = g_strv_length(visible) == count, sure = true;
    for (unsigned i = 0; i < count; i++) {
        const char *name = paired && claim_is_name(visible[i]) ? visible[i] : items[i];
        double number = items == own ? parse_count(own[i]) : UNKNOWN;
        unsigned position = number < CLAIM_LIMIT ? (unsigned)number : CLAIM_LIMIT;
        if (!claim_is_name(name) && position == CLAIM_LIMIT) {
            sure &= items != own;
            continue;
        }
        struct gpu_claim claim =
            claim_is_name(name) ? claim_by_name(name) : gres_claim(table, position);
        sure &= set_part(&claim, process, table, position, count);
        claims_add(claims, &claim);
    }
    return sure;
}

static void read_gpus(const struct site *site, const struct job_view *view, GPtrArray *witnesses,
                      struct job_description *out)
{
    g_autoptr(gres) table = NULL;
    out->evidence = EVIDENCE_PARTIAL;
    for (unsigned i = 0; i < witnesses->len && out->evidence < EVIDENCE_COMPLETE; i++) {
        const struct job_process *process = witnesses->pdata[i];
        bool whole = in_whole_job_step(process), sure = true;
        const char *numbers =
            job_process_variable(process, whole ? "SLURM_JOB_GPUS" : "SLURM_STEP_GPUS");
        if (numbers || job_process_variable(process, "CUDA_VISIBLE_DEVICES")) {
            if (!table) {
                g_autofree char *node = job_process_text(process, "SLURMD_NODENAME")
                                            ?: slurm_node_name(site, view->path);
                table = gres_load(site, node);
            }
            sure = read_claims(process, numbers, table, out->claims);
        }
        if (whole && sure && !claims_another_id(process, out->is.id))
            out->evidence = EVIDENCE_COMPLETE;
    }
}

void slurm_describe(const struct site *site, const struct job_view *view,
                    struct job_description *out)
{
    slurm_manager.match(view->path, &out->is);
    if (!out->is.id)
        out->is.id = id_from_title(view);
    out->is.uid = known_or(out->is.uid, find_owner(view));
    out->is.cluster = slurm_config_cluster(site);

    g_autoptr(GPtrArray) witnesses = find_witnesses(view, out->is.id);
    if (witnesses->len == 0)
        return;
    out->has_variables = true;
    read_identity(witnesses->pdata[0], &out->is);
    read_allocation(witnesses->pdata[0], out);
    read_gpus(site, view, witnesses, out);
}
