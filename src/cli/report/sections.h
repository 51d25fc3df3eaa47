/* The sections of the report, for use in this folder only. A section with no data draws nothing. */
#pragma once

#include "cli/view/record_text.h"
#include "model/catalogue.h"
#include "term/page.h"
#include "util/number.h"

#define REPORT_LABEL_WIDTH 9

typedef struct short_text measure_text(double value);
measure_text *report_text_of(enum metric_unit unit);

void report_draw_bars(struct canvas *page, const json_t *record);
void report_draw_timelines(struct canvas *page, const json_t *record, const json_t *series);
void report_draw_components(struct canvas *page, const json_t *record);
void report_draw_nodes(struct canvas *page, const json_t *record);
void report_draw_gpus(struct canvas *page, const json_t *record);
void report_draw_extremes(struct canvas *page, const json_t *record);

/* The node that the record's extremes name, such as "memory" and "most"; or NULL. */
const char *report_extreme_name(const json_t *record, const char *use, const char *end);

/* The figures of the node with this name, which may be NULL; or NULL. */
const json_t *report_find_node(const json_t *record, const char *name);

static inline void report_label(struct canvas *page, const char *label)
{
    canvas_field(page, STYLE_STRONG, label, REPORT_LABEL_WIDTH, ALIGN_LEFT);
}

static inline bool report_is_whole_array(const json_t *record)
{
    return json_get_measure(record, "run") == 0;
}
