#include "scheduler/slurm/accounting/pieces.h"

#include <string.h>

#include "util/number.h"
#include "util/text.h"

/* A piece's end and the next one's beginning are read from the clock one after the other. */
#define SEAM_SECONDS 60
/* After this long, a job with no time limit may share its id with a new one. */
#define UNLIMITED_SECONDS (60 * 86400)

static double value_of(const struct slurm_run *run, enum accounting_entry_value value)
{
    return run->entry->values[value];
}

static double beginning(const struct slurm_run *run)
{
    return fmax(value_of(run, ENTRY_START), value_of(run, ENTRY_SUBMITTED));
}

bool pieces_may_follow(const struct slurm_run *run)
{
    return value_of(run, ENTRY_SUBMITTED) >= value_of(run, ENTRY_START);
}

static int compare_numbers(double a, double b)
{
    return (a > b) - (a < b);
}

static int compare_rows(const struct slurm_run *a, const struct slurm_run *b)
{
    return strcmp(a->entry->identity.id, b->entry->identity.id)
               ?: compare_numbers(beginning(a), beginning(b))
               ?: compare_numbers(value_of(a, ENTRY_SUBMITTED), value_of(b, ENTRY_SUBMITTED));
}

static int progress(const struct slurm_run *run)
{
    return slurm_run_is_resizing(run) ? 1 : 2 * accounting_entry_is_final(run->entry);
}

/* Of two answers with the same row, the one that has got further comes first. */
static int in_order(const void *first, const void *second)
{
    const struct slurm_run *a = *(void *const *)first, *b = *(void *const *)second;
    return compare_rows(a, b) ?: progress(b) - progress(a);
}

/* A requeued job waits before it starts again, so it is never taken for a piece. */
static bool follows(const struct slurm_run *run, const struct slurm_run *earlier)
{
    const struct job_identity *identity = &run->entry->identity, *was = &earlier->entry->identity;
    if (strcmp(identity->id, was->id) != 0)
        return false;
    if (slurm_run_is_resizing(earlier))
        return beginning(run) <= value_of(earlier, ENTRY_END) + SEAM_SECONDS;
    double ran =
        beginning(run) - beginning(earlier) - known_or(value_of(earlier, ENTRY_SUSPENDED), 0);
    return !accounting_entry_is_final(earlier->entry) && pieces_may_follow(run) &&
           identity->uid == was->uid &&
           ran < known_or(fmax(identity->time_limit, was->time_limit), UNLIMITED_SECONDS);
}

void pieces_link(GPtrArray *runs)
{
    g_ptr_array_sort(runs, in_order);
    unsigned kept = 0;
    for (unsigned i = 0; i < runs->len; i++) {
        struct slurm_run *run = g_steal_pointer(&runs->pdata[i]);
        struct slurm_run *last = kept ? runs->pdata[kept - 1] : NULL;
        if (last && compare_rows(last, run) == 0) {
            slurm_run_free(run);
            continue;
        }
        if (last && follows(run, last))
            last->next = run;
        runs->pdata[kept++] = run;
    }
    g_ptr_array_set_size(runs, (int)kept);
}

/* A running job can only shrink, so a piece that is no larger than the next has the wrong size. */
bool pieces_size_is_lost(const struct slurm_run *run)
{
    return run->next && run->entry->identity.nodes <= run->next->entry->identity.nodes;
}

static void take_step(struct slurm_run *run, char *const *fields)
{
    struct accounting_entry *entry = run->entry;
    double start = parse_count(fields[1]), nodes = slurm_tres_amount(fields[2], "node");
    if (!(start >= beginning(run) && start <= beginning(run->next) &&
          nodes > entry->identity.nodes))
        return;
    g_free(run->tres);
    run->tres = g_strdup(fields[2]);
    slurm_read_size(run->tres, entry);
    g_free(entry->hosts);
    entry->hosts = text_clean(fields[3], strlen(fields[3]));
}

void pieces_take_steps(GPtrArray *runs, const char *steps)
{
    g_autoptr(GHashTable) lost =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (unsigned i = 0; i < runs->len; i++) {
        struct slurm_run *run = runs->pdata[i];
        if (!pieces_size_is_lost(run))
            continue;
        g_autofree char *step = g_strconcat(run->entry->identity.id, ".extern", NULL);
        GPtrArray *pieces = g_hash_table_lookup(lost, step);
        if (!pieces)
            g_hash_table_insert(lost, g_steal_pointer(&step), pieces = g_ptr_array_new());
        g_ptr_array_add(pieces, run);
    }
    g_auto(GStrv) lines = g_strsplit(steps, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "|", -1);
        const GPtrArray *pieces =
            g_strv_length(fields) == 4 ? g_hash_table_lookup(lost, fields[0]) : NULL;
        for (unsigned i = 0; pieces && i < pieces->len; i++)
            take_step(pieces->pdata[i], fields);
    }
}

static void prepend(struct slurm_run *piece, double now)
{
    static const enum accounting_entry_value held[] = { ENTRY_CPUS, ENTRY_GPUS, ENTRY_MEMORY };
    struct accounting_entry *earlier = piece->entry, *later = piece->next->entry;
    double *was = earlier->values, *values = later->values;
    was[ENTRY_END] = values[ENTRY_START] = beginning(piece->next);
    values[ENTRY_ASKED] = now;
    if (piece->next->next)
        values[ENTRY_END] = beginning(piece->next->next);
    double before = accounting_entry_seconds(earlier), after = accounting_entry_seconds(later);
    const struct run_size first = accounting_entry_size(earlier),
                          next = accounting_entry_size(later);
    resizes_continue(later->sizes, earlier->sizes, &first, &next);
    double weight = before > 0 ? before / (before + after) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(held); i++)
        values[held[i]] += (was[held[i]] - values[held[i]]) * weight;
    values[ENTRY_START] = was[ENTRY_START];
    values[ENTRY_SUBMITTED] = was[ENTRY_SUBMITTED];
    values[ENTRY_SUSPENDED] = add_known(values[ENTRY_SUSPENDED], was[ENTRY_SUSPENDED]);
    /* If every row has the last size, the hub's earlier answers may know more. */
    later->last_size_only = earlier->identity.nodes == later->identity.nodes;
    if (earlier->identity.nodes > later->identity.nodes) {
        later->identity.nodes = earlier->identity.nodes;
        g_free(later->hosts);
        later->hosts = g_steal_pointer(&earlier->hosts);
    }
}

/* Marks a resized run as still running, since its next piece has not reached the database yet. */
static void reopen(struct accounting_entry *entry)
{
    g_free(entry->state);
    entry->state = g_strdup(STATE_RUNNING);
    entry->values[ENTRY_ALIVE] = entry->values[ENTRY_END];
    entry->values[ENTRY_END] = UNKNOWN;
}

void pieces_join(GPtrArray *runs, double now)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < runs->len; i++) {
        struct slurm_run *run = g_steal_pointer(&runs->pdata[i]);
        if (run->next) {
            prepend(run, now);
            slurm_run_free(run);
            continue;
        }
        if (slurm_run_is_resizing(run))
            reopen(run->entry);
        runs->pdata[kept++] = run;
    }
    g_ptr_array_set_size(runs, (int)kept);
}
