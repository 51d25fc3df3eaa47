/* Draws the report's tables of components, nodes and GPUs. Of many nodes or GPUs, only the extremes
 * are shown. */
#include "cli/report/sections.h"

#include "term/grid.h"
#include "util/text.h"

#define ROWS_MOST 8
#define ROWS_OF_MANY 4

struct row {
    const json_t *node; /* or a component's record, which has the same figures */
    const json_t *gpu;
    double use;
};

/* Defines a column's function. */
#define FILL(column, text)                                                                         \
    static void fill_##column(const void *data, struct cell *cell)                                 \
    {                                                                                              \
        const struct row *row = data;                                                              \
        cell_set(cell, text);                                                                      \
    }

FILL(node, json_get_text(row->node, "node"))
FILL(cpus, units_number(json_get_measure(row->node, "cpus")).text)
FILL(memory, units_bytes(json_get_measure(row->node, "memory_peak_bytes")).text)
FILL(limit, units_bytes(json_get_measure(row->node, "memory_limit_bytes")).text)
FILL(state, json_get_text(row->node, "state"))
FILL(nodes, units_number(json_get_measure(row->node, "node_count")).text)
FILL(wall, units_duration(json_get_measure(row->node, "wall_seconds")).text)
FILL(gpus, json_get_measure(row->node, "gpus") > 0
               ? units_number(json_get_measure(row->node, "gpus")).text
               : "")
FILL(gpu_use, known(json_get_measure(row->node, "gpu_utilization"))
                  ? units_percent(json_get_measure(row->node, "gpu_utilization")).text
                  : "")
FILL(gpu, json_get_text(row->gpu, "gpu") ?: json_get_text(row->gpu, "uuid"))
FILL(model, json_get_text(row->gpu, "profile") ?: json_get_text(row->gpu, "model"))
FILL(gpu_memory, units_bytes(json_get_measure(row->gpu, "memory_peak_bytes")).text)
FILL(gpu_total, units_bytes(json_get_measure(row->gpu, "memory_total_bytes")).text)

static void fill_component(const void *data, struct cell *cell)
{
    cell_set(cell, record_display_id(((const struct row *)data)->node));
}

static void fill_use(const void *data, struct cell *cell)
{
    const struct row *row = data;
    cell_set(cell, units_percent(row->use).text);
    cell->part = row->use;
    cell->style = STYLE_GOOD;
}

static void fill_traffic(const void *data, struct cell *cell)
{
    double bytes = UNKNOWN;
    size_t i;
    const json_t *rail;
    json_array_foreach (json_object_get(((const struct row *)data)->node, "rails"), i, rail)
        bytes = add_known(bytes, json_get_measure(rail, "transmit_bytes") +
                                     json_get_measure(rail, "receive_bytes"));
    cell_set(cell, known(bytes) ? units_bytes(bytes).text : "");
}

static bool is_foreign(const json_t *gpu)
{
    return json_is_false(json_object_get(gpu, "held"));
}

static void fill_holding(const void *data, struct cell *cell)
{
    const json_t *gpu = ((const struct row *)data)->gpu;
    double share = json_get_measure(gpu, "share");
    cell_set(cell, is_foreign(gpu) ? "no" : share < 1 ? units_percent(share).text : "");
    cell->style = is_foreign(gpu) ? STYLE_ALERT : STYLE_PLAIN;
}

static const struct grid_column component_columns[] = {
    { fill_component, "JOB", .least = 12 },
    { fill_state, "STATE", .rank = 4 },
    { fill_wall, "WALL", .align = ALIGN_RIGHT, .rank = 5 },
    { fill_nodes, "NODES", .align = ALIGN_RIGHT, .rank = 3 },
    { fill_cpus, "CPUS", .align = ALIGN_RIGHT },
    { fill_use, "BUSY", .align = ALIGN_RIGHT, .bar = true },
    { fill_memory, "MEMORY", .align = ALIGN_RIGHT, .rank = 2 },
    { fill_gpus, "GPUS", .align = ALIGN_RIGHT, .optional = true, .rank = 1 },
    { 0 },
};

static const struct grid_column node_columns[] = {
    { fill_node, "NODE", .least = 12 },
    { fill_cpus, "CPUS", .align = ALIGN_RIGHT, .rank = 2 },
    { fill_use, "BUSY", .align = ALIGN_RIGHT, .bar = true },
    { fill_memory, "MEMORY", .align = ALIGN_RIGHT, .rank = 1 },
    { fill_limit, "LIMIT", .align = ALIGN_RIGHT, .rank = 3 },
    { fill_gpu_use, "GPU", .align = ALIGN_RIGHT, .optional = true, .rank = 1 },
    { fill_traffic, "FABRIC", .align = ALIGN_RIGHT, .optional = true, .rank = 4 },
    { 0 },
};

static const struct grid_column gpu_columns[] = {
    { fill_node, "NODE", .least = 12, .rank = 1 },
    { fill_gpu, "GPU", .least = 4 },
    { fill_use, "BUSY", .align = ALIGN_RIGHT, .bar = true },
    { fill_gpu_memory, "MEMORY", .align = ALIGN_RIGHT, .rank = 2 },
    { fill_gpu_total, "OF", .align = ALIGN_RIGHT, .rank = 3 },
    { fill_holding, "HELD", .optional = true, .rank = 1 },
    { fill_model, "MODEL", .least = 12, .rank = 4 },
    { 0 },
};

static int by_use(const void *a, const void *b)
{
    double one = known_or(((const struct row *)a)->use, -1);
    double other = known_or(((const struct row *)b)->use, -1);
    return (one < other) - (one > other);
}

static GArray *rows_by_cpu(const json_t *list)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item) {
        struct row row = { item, NULL, json_get_measure(item, "cpu_efficiency") };
        g_array_append_val(rows, row);
    }
    return rows;
}

void report_draw_components(struct canvas *page, const json_t *record)
{
    g_autoptr(GArray) rows = rows_by_cpu(json_object_get(record, "components"));
    grid_draw(&(struct grid){ component_columns, rows, NULL }, 0, rows->len, page);
}

static void add_extreme(GArray *rows, const json_t *record, const char *use, const char *end)
{
    const json_t *node = report_find_node(record, report_extreme_name(record, use, end));
    for (unsigned i = 0; i < rows->len; i++)
        if (g_array_index(rows, struct row, i).node == node)
            return;
    if (node)
        g_array_append_vals(
            rows, &(struct row){ node, NULL, json_get_measure(node, "cpu_efficiency") }, 1);
}

void report_draw_nodes(struct canvas *page, const json_t *record)
{
    g_autoptr(GArray) rows = rows_by_cpu(json_object_get(record, "by_node"));
    if (rows->len < 2 || report_is_whole_array(record))
        return;
    bool many = rows->len > ROWS_MOST;
    if (many) {
        g_array_set_size(rows, 0);
        add_extreme(rows, record, "out_of_memory", NULL);
        for (const char *const *use = WORDS("cpu", "memory", "gpu"); *use; use++)
            for (const char *const *end = WORDS("most", "least"); *end; end++)
                add_extreme(rows, record, *use, *end);
        g_array_sort(rows, by_use);
    }
    if (rows->len)
        grid_draw(&(struct grid){ node_columns, rows, NULL }, 0, rows->len, page);
    if (many && rows->len)
        page_paragraph(page, STYLE_FAINT, "The extremes of %.0f nodes; --json has all.",
                       json_get_measure(record, "nodes_seen"));
}

/* Returns whether any of them is worth a table even alone. */
static bool add_gpus(GArray *rows, const json_t *node)
{
    bool remarkable = false;
    size_t i;
    const json_t *gpu;
    json_array_foreach (json_object_get(node, "gpu_devices"), i, gpu) {
        struct row row = { node, gpu, json_get_measure(gpu, "utilization") };
        g_array_append_val(rows, row);
        remarkable |= is_foreign(gpu) || json_get_text(gpu, "profile");
    }
    return remarkable;
}

void report_draw_gpus(struct canvas *page, const json_t *record)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    bool remarkable = false, paged = known(json_get_measure(record, "next_node_offset"));
    const json_t *least = report_find_node(record, report_extreme_name(record, "gpu", "least"));
    const json_t *most = report_find_node(record, report_extreme_name(record, "gpu", "most"));
    size_t i;
    const json_t *node;
    for (const char *const *list = WORDS("by_node", "extreme_nodes"); *list; list++)
        json_array_foreach (json_object_get(record, *list), i, node)
            if (!paged || node == least || node == most)
                remarkable |= add_gpus(rows, node);
    unsigned count = rows->len;
    if ((count < 2 && !remarkable) || report_is_whole_array(record))
        return;
    if (count > ROWS_MOST || paged)
        g_array_sort(rows, by_use);
    if (count > ROWS_MOST)
        g_array_remove_range(rows, ROWS_OF_MANY / 2, count - ROWS_OF_MANY);
    grid_draw(&(struct grid){ gpu_columns, rows, NULL }, 0, rows->len, page);
    if (paged)
        page_paragraph(page, STYLE_FAINT,
                       "On the nodes with the most and least GPU use; --json has all.");
    else if (rows->len < count)
        page_paragraph(page, STYLE_FAINT, "The most and least busy of %u GPUs; --json has all.",
                       count);
}
