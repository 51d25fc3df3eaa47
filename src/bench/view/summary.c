#include "bench/view/summary.h"

#include "bench/arguments.h"
#include "bench/view/box.h"
#include "util/program.h"

static const struct setup *setup_at(const GPtrArray *benchmarks, unsigned index)
{
    return &((const benchmark *)benchmarks->pdata[index])->setup;
}

static bool share_row(const struct setup *a, const struct setup *b)
{
    return setup_compare_series(a, b) == 0 && a->gpus == b->gpus && a->time == b->time;
}

/* "1-3, 5" */
static char *node_ranges(const GPtrArray *benchmarks, unsigned first, unsigned end)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = first; i < end;) {
        int low = setup_at(benchmarks, i)->nodes, high = low;
        for (; i < end && setup_at(benchmarks, i)->nodes <= high + 1; i++)
            high = setup_at(benchmarks, i)->nodes;
        g_string_append_printf(text, "%s%d", text->len ? ", " : "", low);
        if (high > low)
            g_string_append_printf(text, "-%d", high);
    }
    return g_string_free(text, FALSE);
}

static void add_row(box *table, const GPtrArray *benchmarks, unsigned first, unsigned end)
{
    const struct setup *setup = setup_at(benchmarks, first);
    g_autofree char *nodes = node_ranges(benchmarks, first, end);
    box_add(table, "Name", 0, setup->name);
    box_add(table, "Module", 0, setup->module);
    box_add(table, "Nodes", 0, nodes);
    box_add_count(table, "Time (min)", 0, setup->time);
    box_add_flag(table, "GPUs?", 0, setup->gpu);
    box_add(table, "Host", 0, setup->host);
    box_add_count(table, "# ranks", 0, setup->ranks);
    box_add_count(table, "# threads", 0, setup->threads);
    box_add(table, "Hyperthreading?", 0,
            setup->ranks ? setup->hyperthreading ? "True" : "False" : NULL);
    box_add_count(table, "# Simulations", 0, setup->multidir);
    box_add_count(table, "GPUs/node", 0, setup->gpus);
    box_add(table, "GPU type", BOX_FOLD, setup->gpu_type);
    box_add(table, "Offload", 0, setup->offload);
}

static void append_stakes(const GPtrArray *benchmarks, GString *out)
{
    double node_hours = 0, gpu_hours = 0;
    unsigned uncounted = 0;
    for (unsigned i = 0; i < benchmarks->len; i++) {
        const struct setup *setup = setup_at(benchmarks, i);
        double hours = setup->nodes * (setup->time + SPARE_MINUTES) / 60.0;
        node_hours += hours;
        gpu_hours += hours * setup->gpus;
        uncounted += setup->gpu && !setup->gpus;
    }
    g_string_append_printf(out, "%u benchmark%s: up to %.2f node-hours and %.2f GPU-hours",
                           benchmarks->len, plural(benchmarks->len), node_hours, gpu_hours);
    if (uncounted)
        g_string_append_printf(out, ", and the GPU-hours of %u whose GPU count is unknown",
                               uncounted);
    g_string_append(out, ".\n");
}

bool summary_print(const GPtrArray *benchmarks, GError **error)
{
    g_autoptr(box) table = box_new();
    for (unsigned first = 0, end = 0; first < benchmarks->len; first = end) {
        while (end < benchmarks->len &&
               share_row(setup_at(benchmarks, first), setup_at(benchmarks, end)))
            end++;
        add_row(table, benchmarks, first, end);
    }
    g_autoptr(GString) out = g_string_new(NULL);
    box_write(table, out);
    append_stakes(benchmarks, out);
    return program_print(out, error);
}
