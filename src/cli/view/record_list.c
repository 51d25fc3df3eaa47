#include "cli/view/record_list.h"

#include "cli/view/record_text.h"
#include "term/grid.h"
#include "term/page.h"
#include "util/number.h"

struct row {
    char *id, *user, *state, *name, *advice;
    struct short_text start, brief_start;
    double wall, cpus, cpu_use, memory, memory_use, gpus, gpu_use, cpu_waste, gpu_waste, energy;
    double cpus_idle, gpus_idle;
};

static void row_clear(void *data)
{
    struct row *row = data;
    g_free(row->id);
    g_free(row->user);
    g_free(row->state);
    g_free(row->name);
    g_free(row->advice);
}

record_list *record_list_new(void)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct row));
    g_array_set_clear_func(list, row_clear);
    return list;
}

static char *rule_names(const json_t *record)
{
    GString *names = g_string_new(NULL);
    size_t i;
    const json_t *finding;
    json_array_foreach (json_object_get(record, "advice"), i, finding)
        g_string_append_printf(names, "%s%s", i ? "," : "", json_get_text(finding, "rule") ?: "");
    return g_string_free(names, FALSE);
}

void record_list_add(record_list *list, const json_t *record, GTimeZone *zone)
{
    struct row row = {
        .id = g_strdup(record_display_id(record)),
        .user = g_strdup(json_get_text(record, "user")),
        .state = g_strdup(json_get_text(record, "state")),
        .name = g_strdup(json_get_text(record, "name")),
        .advice = rule_names(record),
        .start = record_time(record, "start", zone),
        .brief_start = record_brief_time(record, "start", zone),
        .wall = json_get_measure(record, "wall_seconds"),
        .cpus = json_get_measure(record, "cpus"),
        .cpu_use = json_get_measure(record, "cpu_efficiency"),
        .memory = json_get_measure(record, "memory_peak_bytes"),
        .memory_use = json_get_measure(record, "node_memory_efficiency"),
        .gpus = json_get_measure(record, "gpus"),
        .gpu_use = json_get_measure(record, "gpu_utilization"),
        .cpu_waste = json_get_measure(record, "cpu_wasted_seconds") / SECONDS_PER_HOUR,
        .gpu_waste = json_get_measure(record, "gpu_wasted_seconds") / SECONDS_PER_HOUR,
        .cpus_idle = json_get_measure(record, "cpus_idle_now"),
        .gpus_idle = json_get_measure(record, "gpus_idle_now"),
        .energy = json_get_measure(record, "energy_joules") / JOULES_PER_KWH,
    };
    g_strdelimit(row.start.text, " ", 'T'); /* one word, for awk */
    g_array_append_val(list, row);
}

/* Defines a column's function, whose cell is left blank on a screen unless it matters. */
#define FILL(column, text, matters)                                                                \
    static void fill_##column(const void *data, struct cell *cell)                                 \
    {                                                                                              \
        const struct row *row = data;                                                              \
        cell_set(cell, text);                                                                      \
        cell->dull = !(matters);                                                                   \
    }

FILL(id, row->id, true)
FILL(user, row->user, true)
FILL(name, row->name, row->name)
FILL(start, row->start.text, true)
FILL(brief_start, row->brief_start.text, true)
FILL(wall, units_duration(row->wall).text, true)
FILL(cpus, units_number(row->cpus).text, true)
FILL(cpu_use, units_percent(row->cpu_use).text, true)
FILL(memory, units_bytes(row->memory).text, true)
FILL(memory_use, units_percent(row->memory_use).text, true)
FILL(gpus, units_number(row->gpus).text, row->gpus > 0)
FILL(gpu_use, units_percent(row->gpu_use).text, row->gpus > 0)
FILL(cpu_waste, amount_text(row->cpu_waste).text, true)
FILL(gpu_waste, amount_text(row->gpu_waste).text, row->gpus > 0)
FILL(cpus_idle, units_number(row->cpus_idle).text, true)
FILL(gpus_idle, units_number(row->gpus_idle).text, row->gpus > 0)
FILL(energy, amount_text(row->energy).text, known(row->energy))

static void fill_state(const void *data, struct cell *cell)
{
    const char *state = ((const struct row *)data)->state;
    cell_set(cell, state);
    cell->style = style_of_state(state);
}

static void fill_advice(const void *data, struct cell *cell)
{
    cell_set(cell, ((const struct row *)data)->advice);
    cell->style = STYLE_WARNING;
}

static const struct {
    struct grid_column column;
    const char *sort; /* the value of --sort whose key this column shows */
    bool only_for_sort;
} columns[] = {
    { .column = { fill_id, "JOB" } },
    { .column = { fill_user, "USER", .rank = 2, .least = 8 } },
    { .column = { fill_state, "STATE", .rank = 3, .least = 9 } },
    { .column = { fill_start, "START", .rank = 9 }, .sort = "start" },
    { .column = { fill_wall, "WALL", .align = ALIGN_RIGHT, .rank = 2 }, .sort = "wall" },
    { .column = { fill_cpus, "CPUS", .align = ALIGN_RIGHT, .rank = 5 } },
    { .column = { fill_cpu_use, "CPU%", .align = ALIGN_RIGHT, .rank = 1 }, .sort = "cpu" },
    { .column = { fill_memory, "MEM", .align = ALIGN_RIGHT, .rank = 10 }, .sort = "peak" },
    { .column = { fill_memory_use, "MEM%", .align = ALIGN_RIGHT, .rank = 4 }, .sort = "memory" },
    { .column = { fill_gpus, "GPUS", .align = ALIGN_RIGHT, .optional = true, .rank = 8 } },
    { .column = { fill_gpu_use, "GPU%", .align = ALIGN_RIGHT, .optional = true, .rank = 4 },
      .sort = "gpu" },
    { { fill_cpu_waste, "IDLE-CPU-H", .align = ALIGN_RIGHT }, "waste", true },
    { { fill_gpu_waste, "IDLE-GPU-H", .align = ALIGN_RIGHT, .optional = true }, "waste", true },
    { { fill_cpus_idle, "IDLE-CPUS", .align = ALIGN_RIGHT }, "idle", true },
    { { fill_gpus_idle, "IDLE-GPUS", .align = ALIGN_RIGHT, .optional = true }, "idle", true },
    { { fill_cpus_idle, "IDLE-CPUS", .align = ALIGN_RIGHT }, "idle-cpus", true },
    { { fill_gpus_idle, "IDLE-GPUS", .align = ALIGN_RIGHT }, "idle-gpus", true },
    { { fill_energy, "KWH", .align = ALIGN_RIGHT }, "energy", true },
    { .column = { fill_advice, "ADVICE", .optional = true, .rank = 7, .least = 10 } },
    { .column = { fill_name, "NAME", .optional = true, .rank = 6, .least = 8 } },
};

void record_list_write(const record_list *list, const char *sort, GString *out, FILE *stream)
{
    int width = page_width(stream);
    struct grid_column chosen[G_N_ELEMENTS(columns) + 1] = { 0 }, *next = chosen;
    struct grid grid = { chosen, list, NULL };
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        bool explains = g_strcmp0(columns[i].sort, sort) == 0;
        if (columns[i].only_for_sort && !explains)
            continue;
        *next = columns[i].column;
        if (explains) {
            next->rank = 1;
            grid.sorted_by = grid.sorted_by ?: next;
        }
        if (width > 0 && next->fill == fill_start)
            next->fill = fill_brief_start;
        next++;
    }
    if (width == 0) {
        grid_write(&grid, out);
        return;
    }
    struct canvas page;
    page_init(&page, width);
    grid_draw(&grid, 0, list->len, &page);
    page_finish(&page, stream, out);
}
