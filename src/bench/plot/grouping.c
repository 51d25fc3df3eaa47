#include "bench/plot/grouping.h"

#include <stdlib.h>
#include <string.h>

#include "util/number.h"

double chart_x(const struct row *row, enum chart_across across)
{
    if (across == ACROSS_GPUS)
        return row->nodes * row->gpus_per_node;
    return across == ACROSS_CORES ? row->cores : row->nodes;
}

static G_GNUC_PRINTF(1, 2) const char *phrase(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_intern_string(text);
}

static const char *counted(double count, const char *noun)
{
    return known(count) ? phrase("%.0f %s%s", count, noun, count == 1 ? "" : "s") : "";
}

static const char *processor(const struct row *row, double gpus_per_node)
{
    const char *gpu = *row->gpu_type ? phrase("%s GPU", row->gpu_type) : "GPU";
    if (row->gpu != 1)
        return known(row->gpu) ? "CPU-only" : "";
    if (known(gpus_per_node))
        return phrase("%s per node", counted(gpus_per_node, gpu));
    return *row->gpu_type ? phrase("%ss", gpu) : "mixed CPU-GPU";
}

static const char *layout(const struct row *row)
{
    if (known(row->ranks_per_gpu))
        return phrase("%s per GPU", counted(row->ranks_per_gpu, "rank"));
    const char *ranks = counted(row->ranks, "rank"), *threads = counted(row->threads, "thread");
    return *ranks && *threads ? phrase("%s × %s", ranks, threads) : ranks;
}

static struct entry describe(const struct row *row, enum chart_across across)
{
    return (struct entry){
        .row = row,
        .x = chart_x(row, across),
        .traits = {
            [NAME] = row->name,
            [HOST] = row->host,
            [MODULE] = row->module,
            [PROCESSOR] = processor(row, across == ACROSS_GPUS ? UNKNOWN : row->gpus_per_node),
            [OFFLOAD] = *row->offload ? phrase("offload %s", row->offload) : "",
            [LAYOUT] = layout(row),
            [HYPERTHREADING] = row->hyperthreading == 1 ? "hyperthreading" : "",
            [COPIES] = row->copies > 1 ? phrase("sum of %.0f simulations", row->copies) : "",
            [SOURCE] = "",
        },
    };
}

/* "8 ranks" comes before "40 ranks". */
static int compare_traits(const struct entry *a, const struct entry *b)
{
    for (int i = 0; i < TRAITS; i++)
        if (a->traits[i] != b->traits[i] && !g_str_equal(a->traits[i], b->traits[i]))
            return strverscmp(a->traits[i], b->traits[i]);
    return 0;
}

/* Zero for repeats. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return compare_traits(a, b) ?: (a->x > b->x) - (a->x < b->x) ?:
           (a->row->nodes > b->row->nodes) - (a->row->nodes < b->row->nodes);
}

const struct entry *grouping_series_end(const struct entry *first, const struct entry *end)
{
    const struct entry *at = first;
    while (at < end && compare_traits(first, at) == 0)
        at++;
    return at;
}

const struct entry *grouping_repeats_end(const struct entry *first, const struct entry *end)
{
    const struct entry *at = first;
    while (at < end && compare_entries(first, at) == 0)
        at++;
    return at;
}

/* A curve over GPUs fills one node and then adds full ones. Several partly used nodes would land
 * on the same x, so they become series of their own. */
static void separate_partial_nodes(struct entry *first, const struct entry *end)
{
    double full = 0;
    for (const struct entry *at = first; at < end; at++)
        full = fmax(full, at->row->gpus_per_node);
    for (struct entry *at = first; at < end; at++)
        if (at->row->nodes > 1 && at->row->gpus_per_node < full)
            at->traits[PROCESSOR] = processor(at->row, at->row->gpus_per_node);
}

/* MDBenchmark's files do not name the input, so the same point in two of them may well be two
 * molecules, which must not be averaged. Files that continue each other stay one series. */
static void separate_overlapping_files(struct entry *first, const struct entry *end)
{
    bool overlap = false;
    for (const struct entry *at = first + 1; at < end; at++)
        overlap |= at->row->source != at[-1].row->source && compare_entries(at - 1, at) == 0;
    for (struct entry *at = first; overlap && at < end; at++)
        at->traits[SOURCE] = at->row->source;
}

static void separate(struct entry *entries, size_t count,
                     void (*split)(struct entry *, const struct entry *))
{
    for (size_t first = 0, next; first < count; first = next) {
        next = (size_t)(grouping_series_end(entries + first, entries + count) - entries);
        split(entries + first, entries + next);
    }
    qsort(entries, count, sizeof *entries, compare_entries);
}

struct entry *grouping_sort(const GArray *rows, enum chart_across across)
{
    struct entry *entries = g_new(struct entry, rows->len + 1);
    for (guint i = 0; i < rows->len; i++)
        entries[i] = describe(&g_array_index(rows, struct row, i), across);
    qsort(entries, rows->len, sizeof *entries, compare_entries);
    if (across == ACROSS_GPUS)
        separate(entries, rows->len, separate_partial_nodes);
    separate(entries, rows->len, separate_overlapping_files);
    return entries;
}
