/* The runs with one array id are grouped into bursts, between which none of them ran. A burst
 * belongs to the same array as the one before, unless it comes much later or repeats a finished
 * element. */
#include "store/jobs/array.h"

#include <string.h>

#include "util/number.h"

#define BURST_GAP_SECONDS 3600
#define LONGEST_GAP_SECONDS (60 * 86400.0)

struct element {
    int64_t job;
    double index, start, end;
    unsigned id;     /* a hash of the job id */
    bool may_return; /* it may run again, as after a requeue */
};

static bool may_return(const char *state)
{
    static const char *const over[] = { "completed", "failed",        "cancelled",
                                        "timeout",   "out_of_memory", NULL };
    return !g_strv_contains(over, state);
}

/* In the order of their starts. */
static GArray *load_runs(store_t *store, const struct record *element, const struct scope *scope)
{
    const struct job_identity *identity = &element->identity;
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct element));
    g_autoptr(sql_rows) rows = sql_query(
        store->db,
        "SELECT id, array_index, start_time, end_time, job_id, state, cluster, user_name, uid,"
        " account FROM jobs WHERE array_id = $1 AND manager = $2 ORDER BY start_time + 0, id",
        sql_text(identity->array_id), sql_text(element->scheduler));
    while (sql_next(rows)) {
        const char *cluster = sql_get_text(rows, 6), *user = sql_get_text(rows, 7);
        bool foreign = (*cluster && identity->cluster && strcmp(cluster, identity->cluster) != 0) ||
                       (user && identity->user && strcmp(user, identity->user) != 0);
        if (foreign || !scope_includes(scope, user, sql_get_real(rows, 8), sql_get_text(rows, 9)))
            continue;
        struct element run = { .job = sql_get_integer(rows, 0),
                               .index = sql_get_real(rows, 1),
                               .start = sql_get_real(rows, 2),
                               .end = sql_get_real(rows, 3),
                               .id = g_str_hash(sql_get_text(rows, 4)),
                               .may_return = may_return(sql_get_text(rows, 5)) };
        g_array_append_val(runs, run);
    }
    return runs;
}

static int by_index_and_newest(const void *a, const void *b)
{
    const struct element *one = a, *other = b;
    double x = known_or(one->index, -1), y = known_or(other->index, -1);
    return compare_numbers(x, y) ?: compare_numbers(other->start, one->start);
}

/* Keeps only the runs of the array that was running at the given time. */
static void keep_one_array(GArray *runs, double time)
{
    struct element *all = (struct element *)runs->data;
    g_autoptr(GHashTable) latest = g_hash_table_new(g_double_hash, g_double_equal);
    unsigned first = 0, burst = 0;
    double busy_until = -INFINITY;
    while (burst < runs->len) {
        bool another = all[burst].start - busy_until > LONGEST_GAP_SECONDS;
        unsigned next = burst;
        do {
            const struct element *run = &all[next++];
            const struct element *earlier = g_hash_table_lookup(latest, &run->index);
            another |= earlier && (earlier->id != run->id || !earlier->may_return);
            busy_until = fmax(busy_until, run->end);
        } while (next < runs->len && all[next].start < busy_until + BURST_GAP_SECONDS);
        if (another && burst > 0 && all[burst].start > time + BURST_GAP_SECONDS / 2.0)
            break;
        if (another) {
            first = burst;
            g_hash_table_remove_all(latest);
        }
        for (; burst < next; burst++)
            if (known(all[burst].index))
                g_hash_table_insert(latest, &all[burst].index, &all[burst]);
    }
    g_array_set_size(runs, burst);
    if (first)
        g_array_remove_range(runs, 0, first);
}

GArray *array_elements(store_t *store, const struct record *element, const struct scope *scope,
                       double *start)
{
    g_autoptr(GArray) runs = load_runs(store, element, scope);
    keep_one_array(runs, element->values[RECORD_START]);
    *start = runs->len ? g_array_index(runs, struct element, 0).start : 0;
    g_array_sort(runs, by_index_and_newest);
    GArray *jobs = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (unsigned i = 0; i < runs->len; i++) {
        const struct element *run = &g_array_index(runs, struct element, i);
        if (i == 0 || run->index != run[-1].index)
            g_array_append_val(jobs, run->job);
    }
    return jobs;
}
