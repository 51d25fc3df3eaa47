/* Names the elements of an array, and the nodes of a job, that used the least and the most. */
#include "cli/report/sections.h"

#include "util/text.h"

const char *report_extreme_name(const json_t *record, const char *use, const char *end)
{
    const json_t *both = json_object_get(json_object_get(record, "extremes"), use);
    return json_get_text(end ? json_object_get(both, end) : both, "node");
}

const json_t *report_find_node(const json_t *record, const char *name)
{
    size_t i;
    const json_t *node;
    for (const char *const *list = WORDS("by_node", "extreme_nodes"); name && *list; list++)
        json_array_foreach (json_object_get(record, *list), i, node)
            if (g_strcmp0(json_get_text(node, "node"), name) == 0)
                return node;
    return NULL;
}

struct figure {
    const char *key, *label;
    measure_text *text;
};

/* Writes the label on its first row only. */
static void draw_row(struct canvas *page, const char **label, enum style style, const char *text)
{
    report_label(page, *label);
    page_paragraph(page, style, "%s", text);
    *label = "";
}

/* name is the key under which an extreme says who it is. Equal ends name nobody. */
static void draw_range(struct canvas *page, const char **label, const struct figure *figure,
                       const json_t *range, const char *name)
{
    const json_t *least = json_object_get(range, "least"), *most = json_object_get(range, "most");
    struct short_text low = figure->text(json_get_measure(least, "value"));
    struct short_text high = figure->text(json_get_measure(most, "value"));
    if (!least || g_str_equal(low.text, high.text))
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s %s (%s) to %s (%s)", figure->label, low.text,
                    json_get_text(least, name) ?: "-", high.text, json_get_text(most, name) ?: "-");
    if (json_get_measure(range, "count") > 2)
        g_string_append_printf(text, ", median %s",
                               figure->text(json_get_measure(range, "median")).text);
    draw_row(page, label, STYLE_PLAIN, text->str);
}

static void draw_out_of_memory(struct canvas *page, const char **label, const char *name,
                               double count)
{
    if (!name)
        return;
    g_autoptr(GString) text = g_string_new(name);
    if (count > 1)
        g_string_append_printf(text, " and %.0f more", count - 1);
    draw_row(page, label, STYLE_ALERT, g_string_append(text, " ran out of memory")->str);
}

static void draw_elements(struct canvas *page, const json_t *array)
{
    static const struct figure figures[] = {
        { "wall_seconds", "time", units_duration },
        { "cpu_efficiency", "CPU", units_percent },
        { "memory_peak_bytes", "memory", units_bytes },
        { "gpu_utilization", "GPU", units_percent },
    };
    const char *label = "Spread";
    for (const struct figure *figure = figures; figure < figures + G_N_ELEMENTS(figures); figure++)
        draw_range(page, &label, figure,
                   json_object_get(json_object_get(array, "spread"), figure->key), "display_id");
    draw_out_of_memory(page, &label,
                       json_get_text(json_object_get(array, "first_out_of_memory"), "display_id"),
                       json_get_measure(array, "out_of_memory"));
}

static void draw_nodes(struct canvas *page, const json_t *extremes)
{
    static const struct figure figures[] = {
        { "cpu", "CPU", units_percent },
        { "memory", "memory", units_percent },
        { "gpu", "GPU", units_percent },
    };
    const char *label = "Nodes";
    for (const struct figure *figure = figures; figure < figures + G_N_ELEMENTS(figures); figure++)
        draw_range(page, &label, figure, json_object_get(extremes, figure->key), "node");
    const json_t *killed = json_object_get(extremes, "out_of_memory");
    draw_out_of_memory(page, &label, json_get_text(killed, "node"),
                       json_get_measure(killed, "nodes"));
}

void report_draw_extremes(struct canvas *page, const json_t *record)
{
    draw_elements(page, json_object_get(record, "array"));
    draw_nodes(page, json_object_get(record, "extremes"));
}
