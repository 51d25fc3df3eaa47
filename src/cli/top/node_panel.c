#include "cli/top/node_panel.h"

#include <time.h>

#include "term/grid.h"
#include "util/number.h"

#define LABEL_WIDTH 7
#define AMOUNT_WIDTH 9
#define METER_GAP 3
#define WIDTH_FOR_TWO_METERS 56

static void draw_title(const struct snapshot *snapshot, struct canvas *canvas)
{
    const double *values = snapshot->values;
    canvas_write(canvas, STYLE_STRONG, "%s", snapshot->hostname);
    canvas_write(canvas, STYLE_PLAIN, "   %u job%s", snapshot->jobs->len,
                 snapshot->jobs->len == 1 ? "" : "s");
    if (values[NODE_JOBS_REFUSED] > 0)
        canvas_write(canvas, STYLE_ALERT, " and %.0f over the limit", values[NODE_JOBS_REFUSED]);
    canvas_write(canvas, STYLE_PLAIN, "   load");
    for (enum node_metric load = NODE_LOAD_1; load <= NODE_LOAD_15; load++)
        canvas_write(canvas, STYLE_PLAIN, known(values[load]) ? " %.2f" : " -", values[load]);

    char clock[sizeof "00:00:00"];
    time_t time = (time_t)snapshot->time;
    struct tm local;
    if (localtime_r(&time, &local) && strftime(clock, sizeof clock, "%T", &local) &&
        canvas_room(canvas) > width_of(clock))
        canvas_field(canvas, STYLE_FAINT, clock, canvas_room(canvas), ALIGN_RIGHT);
    canvas_next_row(canvas);
}

static void draw_meter(const char *label, const struct cell *cell, int width, struct canvas *canvas)
{
    canvas_field(canvas, STYLE_STRONG, label, LABEL_WIDTH, ALIGN_LEFT);
    canvas_bar(canvas, cell->style, cell->part, width - LABEL_WIDTH - 1 - AMOUNT_WIDTH);
    canvas_write(canvas, STYLE_PLAIN, " %s", cell->text);
    canvas_write(canvas, STYLE_FAINT, "/%s", cell->whole.text);
}

static void draw_meters(const struct snapshot *snapshot, struct canvas *canvas)
{
    const double *values = snapshot->values;
    const struct resource *cpus =
        &g_array_index(snapshot->resources, struct resource, RESOURCE_CPUS);
    struct cell cpu, memory;
    cell_set_part(&cpu, &node_metrics[NODE_CPU_BUSY], values[NODE_CPU_BUSY],
                  cpus->values[RESOURCE_CAPACITY]);
    cell_set_part(&memory, &node_metrics[NODE_MEMORY_TOTAL],
                  values[NODE_MEMORY_TOTAL] - values[NODE_MEMORY_AVAILABLE],
                  values[NODE_MEMORY_TOTAL]);
    memory.style = style_of_fullness(memory.part);

    bool side_by_side = canvas->width >= WIDTH_FOR_TWO_METERS;
    int width = side_by_side ? (canvas->width - METER_GAP) / 2 : canvas->width;
    draw_meter("CPU", &cpu, width, canvas);
    if (side_by_side)
        canvas_move(canvas, canvas->row, width + METER_GAP);
    else
        canvas_next_row(canvas);
    draw_meter("Memory", &memory, width, canvas);
    canvas_next_row(canvas);
}

static void draw_resources(const struct snapshot *snapshot, struct canvas *canvas)
{
    canvas_field(canvas, STYLE_STRONG, "Held", LABEL_WIDTH, ALIGN_LEFT);
    for (unsigned i = 0; i < snapshot->resources->len; i++) {
        const struct resource *resource = &g_array_index(snapshot->resources, struct resource, i);
        if (resource->values[RESOURCE_CAPACITY] == 0 && !(resource->values[RESOURCE_ALLOCATED] > 0))
            continue;
        struct short_text (*format)(double) =
            i == RESOURCE_MEM || i == RESOURCE_DISK ? units_bytes : units_number;
        struct short_text held = format(resource->values[RESOURCE_ALLOCATED]);
        struct short_text all = format(resource->values[RESOURCE_CAPACITY]);
        if (width_of(resource->name) + width_of(held.text) + width_of(all.text) + 2 >
            canvas_room(canvas))
            break;
        canvas_write(canvas, STYLE_PLAIN, "%s %s", resource->name, held.text);
        canvas_write(canvas, STYLE_FAINT, "/%s   ", all.text);
    }
    canvas_next_row(canvas);
}

void node_panel_draw(const struct snapshot *snapshot, struct canvas *canvas)
{
    draw_title(snapshot, canvas);
    draw_meters(snapshot, canvas);
    draw_resources(snapshot, canvas);
}
