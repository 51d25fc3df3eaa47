/* What a scheduler's GPU number means depends on its release, its settings and the order in which
 * the driver found the cards. So the naming in a claim is only the first guess, and it is weighed
 * against every other numbering that some scheduler is known to use.
 *
 * Once one job refutes a numbering, that holds for all jobs, so a job's owner must have no say in
 * it. Only the scheduler's own numbers count, checked against device constraints or a GPU type. */
#include "node/sources/gpu/numbering.h"

#include "node/sources/gpu/claims.h"
#include "util/number.h"

/* The first stands for each claim's own naming. Where several fit, the earliest is taken. */
static const enum claim_naming numberings[] = {
    CLAIM_BY_NAME,       CLAIM_BY_POSITION, CLAIM_BY_CARD_ORDER,
    CLAIM_BY_FILE_ORDER, CLAIM_BY_INDEX,    CLAIM_BY_MINOR,
};
#define NUMBERING_COUNT ((unsigned)G_N_ELEMENTS(numberings))

/* The kinds of evidence against a numbering, strongest first. One outweighs all weaker ones. */
enum objection {
    AGAINST_PROOF,     /* device constraints or the scheduler's GPU type contradict it */
    AGAINST_USE,       /* the job uses a device that would not be its own */
    AGAINST_MEMORY,    /* another job has refuted it */
    AGAINST_VARIABLES, /* the job's variables name other devices */
    OBJECTION_COUNT
};

struct objections {
    unsigned counts[OBJECTION_COUNT];
};

static bool is_lighter(const struct objections *a, const struct objections *b)
{
    for (int kind = 0; kind < OBJECTION_COUNT; kind++)
        if (a->counts[kind] != b->counts[kind])
            return a->counts[kind] < b->counts[kind];
    return false;
}

bool holding_covers(const struct holding *holding, const struct gpu *gpu)
{
    return holding->gpu == gpu ||
           (holding->gpu && holding->gpu->mig_enabled && gpu_on_same_card(holding->gpu, gpu));
}

bool holdings_cover(const GArray *holdings, const struct gpu *gpu)
{
    for (unsigned i = 0; i < holdings->len; i++)
        if (holding_covers(holding_at(holdings, i), gpu))
            return true;
    return false;
}

bool holding_is_disproved(const struct holding *holding, const struct sightings *seen)
{
    return seen->holder->description->rules.exclusive && !seen->holder->emptied &&
           holding->kind <= GPU_KIND_MIG && holding->covered >= 1 &&
           g_hash_table_contains(seen->taken, holding->gpu) &&
           !g_ptr_array_find(seen->proved, holding->gpu, NULL);
}

/* Resolves the claims under one numbering. For any numbering but the first, it returns NULL if a
 * claim then has no device that a scheduler could give out. */
static GArray *place_claims(const struct sightings *seen, unsigned numbering)
{
    const GArray *claims = seen->holder->description->claims;
    g_autoptr(GArray) holdings = g_array_new(FALSE, FALSE, sizeof(struct holding));
    for (unsigned i = 0; i < claims->len; i++) {
        const struct gpu_claim *claim = &g_array_index(claims, struct gpu_claim, i);
        struct holding holding = { .claim = claim, .covered = 1, .kind = claim->kind };
        holding.gpu = claim_resolve(claim, numbering ? numberings[numbering] : claim->naming,
                                    seen->reading, &holding.covered);
        if (numbering && (!holding.gpu || holding.gpu->mig_enabled))
            return NULL;
        g_array_append_val(holdings, holding);
    }
    return g_steal_pointer(&holdings);
}

static unsigned count_uncovered(const GArray *holdings, const GPtrArray *devices)
{
    unsigned count = 0;
    for (unsigned i = 0; i < devices->len; i++)
        count += !holdings_cover(holdings, devices->pdata[i]);
    return count;
}

static struct objections object_to(const GArray *holdings, const struct sightings *seen)
{
    const struct job_description *description = seen->holder->description;
    struct objections found = { { [AGAINST_PROOF] = count_uncovered(holdings, seen->proved),
                                  [AGAINST_USE] = count_uncovered(holdings, seen->used) } };
    for (unsigned i = 0; i < holdings->len; i++) {
        const struct holding *holding = holding_at(holdings, i);
        if (!holding->gpu)
            continue;
        bool slice = gpu_is_mig_slice(holding->gpu);
        found.counts[AGAINST_PROOF] +=
            holding->claim->shape == (slice ? CLAIM_WHOLE_CARD : CLAIM_MIG_SLICE) ||
            holding_is_disproved(holding, seen);
        found.counts[AGAINST_VARIABLES] += slice && description->no_slices;
    }
    for (unsigned i = 0; i < description->named->len; i++) {
        double part;
        const struct gpu *gpu =
            claim_resolve(&g_array_index(description->named, struct gpu_claim, i), CLAIM_BY_NAME,
                          seen->reading, &part);
        found.counts[AGAINST_VARIABLES] += gpu && !holdings_cover(holdings, gpu);
    }
    return found;
}

void numbering_learn(const struct sightings *seen)
{
    struct numbering_memory *memory = seen->holder->memory;
    const struct job_description *description = seen->holder->description;
    if (!memory || description->evidence != EVIDENCE_SCHEDULER || description->claims->len == 0)
        return;
    unsigned refuted = 0, fitting = 0;
    for (unsigned n = 0; n < NUMBERING_COUNT; n++) {
        g_autoptr(GArray) holdings = place_claims(seen, n);
        if (holdings)
            *(object_to(holdings, seen).counts[AGAINST_PROOF] ? &refuted : &fitting) |= 1U << n;
    }
    /* If only refuted numberings fit, then the scheduler or its settings have changed. */
    if (fitting)
        memory->refuted = fitting & ~memory->refuted ? memory->refuted | refuted : refuted;
}

static double size_of(const GArray *holdings)
{
    double cards = 0;
    for (unsigned i = 0; i < holdings->len; i++)
        if (holding_at(holdings, i)->gpu)
            cards += holding_at(holdings, i)->gpu->fraction * holding_at(holdings, i)->covered;
    return cards;
}

/* The devices that the job's variables name in place of the numbered ones, or NULL. They are used
 * only until the scheduler has answered, and never if they add up to fewer GPUs. */
static GArray *place_names(const struct sightings *seen, const GArray *numbered)
{
    const struct job_description *description = seen->holder->description;
    if (description->evidence == EVIDENCE_SCHEDULER || description->named->len != numbered->len)
        return NULL;
    g_autoptr(GArray) holdings = g_array_new(FALSE, FALSE, sizeof(struct holding));
    for (unsigned i = 0; i < numbered->len; i++) {
        struct holding holding = *holding_at(numbered, i);
        holding.gpu = claim_resolve(&g_array_index(description->named, struct gpu_claim, i),
                                    CLAIM_BY_NAME, seen->reading, &holding.covered);
        if (!holding.gpu || holdings_cover(holdings, holding.gpu))
            return NULL;
        g_array_append_val(holdings, holding);
    }
    return size_of(holdings) < size_of(numbered) ? NULL : g_steal_pointer(&holdings);
}

struct choice {
    GArray *holdings;
    struct objections objections;
};

/* Keeps the holdings, which may be NULL, if they are the best so far. */
static void offer(struct choice *best, GArray *holdings, const struct objections *objections)
{
    if (!holdings || (best->holdings && !is_lighter(objections, &best->objections)))
        return;
    g_clear_pointer(&best->holdings, g_array_unref);
    *best = (struct choice){ g_array_ref(holdings), *objections };
}

GArray *numbering_choose(const struct sightings *seen)
{
    static const struct objections none;
    const struct numbering_memory *memory = seen->holder->memory;
    /* impartial ignores the evidence that the job's owner controls: its use and its variables. */
    struct choice best = { 0 }, impartial = { 0 };
    for (unsigned n = 0; n < (memory ? NUMBERING_COUNT : 1); n++) {
        g_autoptr(GArray) holdings = place_claims(seen, n);
        if (!holdings)
            continue;
        struct objections objections = object_to(holdings, seen);
        objections.counts[AGAINST_MEMORY] = memory && memory->refuted >> n & 1;
        offer(&best, holdings, &objections);
        objections.counts[AGAINST_USE] = objections.counts[AGAINST_VARIABLES] = 0;
        offer(&impartial, holdings, &objections);
        if (!is_lighter(&none, &best.objections))
            break;
    }
    g_assert(best.holdings); /* the first numbering always gives some */
    g_autoptr(GArray) named = place_names(seen, best.holdings);
    struct objections objections = named ? object_to(named, seen) : none;
    offer(&best, named, &objections);
    seen->holder->renumbered = best.holdings != impartial.holdings;
    g_array_unref(impartial.holdings);
    return best.holdings;
}
