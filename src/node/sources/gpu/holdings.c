/* Each job gets the numbering that fits it best. Where none explains everything, use under device
 * constraints decides. A claim that better evidence contradicts still counts as held, but is tied
 * to no device, so it never shows as idle and takes nothing from the device's true holder. */
#include "node/sources/gpu/holdings.h"

#include "util/number.h"

#define ROUNDING 1e-6

double holding_fraction(const struct holding *holding, const struct gpu_rules *rules)
{
    double stated = holding->claim ? holding->claim->fraction : UNKNOWN;
    if (holding->covered < 1 || (rules->exclusive && holding->kind <= GPU_KIND_MIG))
        return holding->covered * known_or(stated, 1);
    return stated;
}

static void look_at(struct sightings *seen)
{
    const struct job_description *description = seen->holder->description;
    seen->used = holder_used(seen->holder, seen->reading);
    seen->proved = g_ptr_array_new();
    for (unsigned i = 0; i < seen->used->len; i++)
        if (holder_is_constrained(seen->holder, seen->reading, seen->used->pdata[i]))
            g_ptr_array_add(seen->proved, seen->used->pdata[i]);
    /* If a job uses more devices than the scheduler gave it, its device constraints do not work. */
    if (description->evidence == EVIDENCE_SCHEDULER && seen->proved->len > description->claims->len)
        g_ptr_array_set_size(seen->proved, 0);
    for (unsigned i = 0; !seen->holder->emptied && i < seen->proved->len; i++)
        g_hash_table_add(seen->taken, seen->proved->pdata[i]);
}

static bool is_proved(const struct holding *holding, const struct sightings *seen)
{
    for (unsigned i = 0; i < seen->proved->len; i++)
        if (holding_covers(holding, seen->proved->pdata[i]))
            return true;
    return false;
}

static void set_kind(struct holding *holding)
{
    if (holding->gpu && holding->kind <= GPU_KIND_MIG)
        holding->kind = gpu_is_instance(holding->gpu) ? GPU_KIND_MIG : GPU_KIND_PHYSICAL;
}

/* Finds the holding to move to a device that the job has proved to hold, or NULL. If the claims may
 * be incomplete, only one that matches no device is moved. */
static struct holding *find_mistaken(const GArray *holdings, const struct sightings *seen)
{
    struct holding *found = NULL;
    for (unsigned i = 0; i < holdings->len; i++) {
        struct holding *holding = holding_at(holdings, i);
        if (!holding->gpu)
            return holding;
        if (!found && !is_proved(holding, seen) &&
            seen->holder->description->evidence >= EVIDENCE_COMPLETE)
            found = holding;
    }
    return found;
}

/* Returns true if a claim turned out to have been put on the wrong device. */
static bool take_proofs(GArray *holdings, const struct sightings *seen)
{
    bool wrong = false;
    for (unsigned i = 0; i < seen->proved->len; i++) {
        const struct gpu *gpu = seen->proved->pdata[i];
        if (holdings_cover(holdings, gpu))
            continue;
        struct holding *holding = find_mistaken(holdings, seen);
        wrong |= holding && holding->gpu;
        if (!holding) {
            g_array_append_vals(holdings, &(struct holding){ 0 }, 1);
            holding = holding_at(holdings, holdings->len - 1);
        }
        holding->gpu = gpu;
        holding->covered = 1;
    }
    return wrong;
}

static GArray *decide(const struct sightings *seen)
{
    GArray *holdings = numbering_choose(seen);
    bool guess_is_wrong = take_proofs(holdings, seen);
    seen->holder->missing = NULL;
    for (unsigned i = 0; i < holdings->len; i++) {
        struct holding *holding = holding_at(holdings, i);
        set_kind(holding);
        if (!holding->gpu)
            seen->holder->missing = holding->claim->name;
        else if (guess_is_wrong ? !is_proved(holding, seen) : holding_is_disproved(holding, seen))
            holding->gpu = NULL;
    }
    return holdings;
}

/* True if the scheduler named the job's GPUs, and the job's owner had no influence on them. */
static bool is_firm(const struct gpu_holder *holder)
{
    return holder->description->evidence == EVIDENCE_SCHEDULER && !holder->renumbered;
}

static double firmly_held(const struct gpu *gpu, const struct sightings *all,
                          const GPtrArray *lists)
{
    double sum = 0;
    for (unsigned h = 0; h < lists->len; h++) {
        const GArray *holdings = lists->pdata[h];
        for (unsigned i = 0; is_firm(all[h].holder) && i < holdings->len; i++)
            if (holding_at(holdings, i)->gpu == gpu)
                sum = add_known(sum, holding_fraction(holding_at(holdings, i),
                                                      &all[h].holder->description->rules));
    }
    return sum;
}

/* A claim that the job's owner could have influenced loses a device that the scheduler gave to
 * others. */
static void yield_to_firm(const struct sightings *seen, GArray *holdings,
                          const struct sightings *all, const GPtrArray *lists)
{
    const struct gpu_rules *rules = &seen->holder->description->rules;
    for (unsigned i = 0; rules->exclusive && !is_firm(seen->holder) && i < holdings->len; i++) {
        struct holding *holding = holding_at(holdings, i);
        if (holding->gpu && !is_proved(holding, seen) &&
            holding_fraction(holding, rules) + firmly_held(holding->gpu, all, lists) > 1 + ROUNDING)
            holding->gpu = NULL;
    }
}

/* Two schedulers on one node know nothing of each other, and may give out the same device. */
static GHashTable *taken_under(GHashTable *by_scheduler, const char *scheduler)
{
    if (!g_hash_table_contains(by_scheduler, scheduler))
        g_hash_table_insert(by_scheduler, (char *)scheduler, g_hash_table_new(NULL, NULL));
    return g_hash_table_lookup(by_scheduler, scheduler);
}

GPtrArray *holdings_decide(const struct gpu_reading *reading, struct gpu_holder *holders,
                           unsigned count)
{
    g_autoptr(GHashTable) taken =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref);
    g_autofree struct sightings *all = g_new(struct sightings, count);
    for (unsigned h = 0; h < count; h++) {
        all[h] = (struct sightings){ .reading = reading,
                                     .holder = &holders[h],
                                     .taken = taken_under(taken, holders[h].job->scheduler) };
        look_at(&all[h]);
    }
    for (unsigned h = 0; h < count; h++)
        numbering_learn(&all[h]);
    GPtrArray *lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (unsigned h = 0; h < count; h++)
        g_ptr_array_add(lists, decide(&all[h]));
    for (unsigned h = 0; h < count; h++) {
        yield_to_firm(&all[h], lists->pdata[h], all, lists);
        g_ptr_array_unref(all[h].used);
        g_ptr_array_unref(all[h].proved);
    }
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer does not see g_autofree
    return lists;
}
