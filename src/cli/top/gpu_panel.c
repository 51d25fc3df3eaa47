#include "cli/top/gpu_panel.h"

#include "cli/view/gpu_use.h"
#include "term/grid.h"
#include "util/number.h"
#include "util/text.h"

#define JOBS_NAMED 4
#define TILE_BAR 5
#define TILE_GAP 2
#define PERCENT_WIDTH 5

static const struct gpu *gpu_of(const void *row)
{
    return ((const struct gpu_use *)row)->gpu;
}

static enum style style_of_state(enum gpu_state state)
{
    switch (state) {
    case GPU_STATE_LOST:
    case GPU_STATE_FAULTY:
    case GPU_STATE_TRESPASS:
        return STYLE_ALERT;
    case GPU_STATE_IDLE:
    case GPU_STATE_RELEASED:
        return STYLE_WARNING;
    case GPU_STATE_FREE:
    case GPU_STATE_SLICED:
        return STYLE_FAINT;
    default:
        return STYLE_PLAIN;
    }
}

static void fill_label(const void *row, struct cell *cell)
{
    cell_set(cell, gpu_of(row)->label);
    cell->style = STYLE_STRONG;
}

static void fill_model(const void *row, struct cell *cell)
{
    const struct gpu *gpu = gpu_of(row);
    const char *model = text_after(gpu->model, "NVIDIA ") ?: gpu->model;
    const char *name = gpu_is_instance(gpu) ? gpu->profile : model;
    cell_set(cell, *name ? name : NULL);
}

static void fill_state(const void *row, struct cell *cell)
{
    const struct gpu_use *use = row;
    cell_set(cell, gpu_state_name(use->state));
    cell->style = style_of_state(use->state);
}

static void fill_activity(const void *row, struct cell *cell)
{
    cell->part = gpu_activity(gpu_of(row));
    cell->style = STYLE_GOOD;
    cell_set_value(cell, &gpu_metrics[GPU_UTILIZATION], cell->part);
}

static void fill_memory(const void *row, struct cell *cell)
{
    const double *values = gpu_of(row)->values;
    cell_set_part(cell, &gpu_metrics[GPU_MEMORY_USED], values[GPU_MEMORY_USED],
                  values[GPU_MEMORY_TOTAL]);
}

static void fill_power(const void *row, struct cell *cell)
{
    if (!gpu_is_instance(gpu_of(row)))
        cell_set_value(cell, &gpu_metrics[GPU_POWER], gpu_of(row)->values[GPU_POWER]);
}

static void fill_temperature(const void *row, struct cell *cell)
{
    if (!gpu_is_instance(gpu_of(row)))
        cell_set_value(cell, &gpu_metrics[GPU_TEMPERATURE], gpu_of(row)->values[GPU_TEMPERATURE]);
}

static void fill_jobs(const void *row, struct cell *cell)
{
    const GArray *users = ((const struct gpu_use *)row)->users;
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < MIN(users->len, JOBS_NAMED); i++) {
        const struct gpu_user *user = &g_array_index(users, struct gpu_user, i);
        g_string_append_printf(text, "%s%s%s", i ? " " : "", user->job->identity.id,
                               job_gpu_is_trespass(user->use) ? "!" : "");
    }
    if (users->len > JOBS_NAMED)
        g_string_append_printf(text, " +%u", users->len - JOBS_NAMED);
    cell_set(cell, text->str);
}

static const struct grid_column columns[] = {
    { fill_label, .heading = "GPU" },
    { fill_model, "MODEL", .rank = 6, .least = 9 },
    { fill_state, "STATE", .rank = 1 },
    { fill_activity, .metric = &gpu_metrics[GPU_UTILIZATION], .align = ALIGN_RIGHT, .bar = true,
      .rank = 2 },
    { fill_memory, .metric = &gpu_metrics[GPU_MEMORY_USED], .whole = &gpu_metrics[GPU_MEMORY_TOTAL],
      .align = ALIGN_RIGHT, .bar = true, .rank = 3 },
    { fill_power, .metric = &gpu_metrics[GPU_POWER], .align = ALIGN_RIGHT, .rank = 5 },
    { fill_temperature, .metric = &gpu_metrics[GPU_TEMPERATURE], .align = ALIGN_RIGHT, .rank = 7 },
    { fill_jobs, "JOBS", .rank = 4, .least = 10 },
    { 0 },
};

/* The widths of the parts of one GPU in the compact form. */
struct tile {
    int label, bar, state;
};

static int tiles_in_row(const struct tile *tile, int width)
{
    int tile_width = tile->label + tile->bar + PERCENT_WIDTH + 1 + tile->state;
    return MAX((width + TILE_GAP) / (tile_width + TILE_GAP), 1);
}

static void draw_tile(const struct gpu_use *use, const struct tile *tile, struct canvas *canvas)
{
    double activity = gpu_activity(use->gpu);
    canvas_field(canvas, STYLE_STRONG, use->gpu->label, tile->label, ALIGN_LEFT);
    canvas_bar(canvas, STYLE_GOOD, activity, tile->bar);
    canvas_field(canvas, STYLE_PLAIN, units_percent(activity).text, PERCENT_WIDTH, ALIGN_RIGHT);
    canvas->column++;
    canvas_field(canvas, style_of_state(use->state), gpu_state_name(use->state), tile->state,
                 ALIGN_LEFT);
    canvas->column += TILE_GAP;
}

static void draw_tiles(const GArray *uses, int rows, struct canvas *canvas)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    struct tile tile = { .bar = TILE_BAR };
    for (unsigned i = 0; i < uses->len; i++) {
        struct gpu_use *use = &g_array_index(uses, struct gpu_use, i);
        bool has_instances = i + 1 < uses->len && gpu_is_instance(use[1].gpu);
        if (use->state == GPU_STATE_SLICED && has_instances)
            continue;
        g_ptr_array_add(shown, use);
        tile.label = MAX(tile.label, width_of(use->gpu->label) + 1);
        tile.state = MAX(tile.state, width_of(gpu_state_name(use->state)));
    }
    int count = (int)shown->len;
    if (count > tiles_in_row(&tile, canvas->width) * (rows - 1))
        tile = (struct tile){ .label = tile.label - 1, .state = tile.state };
    int in_row = tiles_in_row(&tile, canvas->width), fitting = MIN(count, in_row * (rows - 1));

    canvas_field(canvas, STYLE_HEADING, "", canvas->width, ALIGN_LEFT);
    canvas_move(canvas, canvas->row, 0);
    canvas_write(canvas, STYLE_HEADING, "GPUS");
    if (fitting < count)
        canvas_write(canvas, STYLE_HEADING, " (%d of %d; \"jobgauge gpus\" lists all)", fitting,
                     count);
    for (int i = 0; i < fitting; i++) {
        if (i % in_row == 0)
            canvas_next_row(canvas);
        draw_tile(shown->pdata[i], &tile, canvas);
    }
    canvas_next_row(canvas);
}

void gpu_panel_draw(const struct snapshot *snapshot, int rows, struct canvas *canvas)
{
    const struct gpu_reading *reading = snapshot->gpus;
    if (rows > 0 && reading->problem && reading->presence != GPUS_NONE) {
        canvas_write(canvas, STYLE_STRONG, "GPUs: ");
        canvas_field(canvas, STYLE_WARNING, reading->problem, canvas_room(canvas), ALIGN_LEFT);
        canvas_next_row(canvas);
        rows--;
    }
    g_autoptr(GArray) uses = gpu_uses(snapshot);
    if (uses->len == 0 || rows < 2)
        return;
    if ((int)uses->len < rows)
        grid_draw(&(struct grid){ .columns = columns, .rows = uses }, 0, uses->len, canvas);
    else
        draw_tiles(uses, rows, canvas);
}
