/* Draws the legend below the scaling curves. */
#include <math.h>
#include <string.h>

#include "bench/plot/pen.h"
#include "bench/plot/picture.h"
#include "util/text.h"

enum { SAMPLE = 26, INDENT = SAMPLE + 7, GAP = 18 }; /* points */
enum { KEY_IDEAL = -1, KEY_REPEATS = -2 };

struct key {
    const char *label;
    int series; /* or one of the above */
};

static void draw_sample(cairo_t *cr, int series, double x, double y, double length)
{
    pen_colour(cr, series < 0 ? INK_FRAME : pen_series_colour((guint)series), 1);
    pen_dashes(cr, series == KEY_IDEAL);
    if (series == KEY_REPEATS)
        pen_whisker(cr, x + length / 2, y - 5, x + length / 2, y + 5);
    else
        pen_line(cr, x, y, x + length, y, series < 0 ? 1.4 : 2);
    pen_dashes(cr, false);
    if (series >= 0)
        pen_marker(cr, (guint)series, x + length / 2, y, 3.6);
}

static double widest_label(const struct page *page, const struct key *keys, guint count)
{
    double widest = 0;
    for (guint i = 0; i < count; i++)
        widest = fmax(widest, pen_text_width(page->cr, keys[i].label));
    return fmin(widest, page->right - page->left - INDENT);
}

static double table_width(const struct page *page, const struct key *keys, guint count, guint rows)
{
    double width = -GAP;
    for (guint i = 0; i < count; i += rows)
        width += GAP + INDENT + widest_label(page, keys + i, MIN(rows, count - i));
    return width;
}

/* In as many columns as fit, read downwards. A label wider than the page is wrapped. */
static void draw_keys(struct page *page, const struct key *keys, guint count, bool centred)
{
    double size = LEGEND_FONT * page->em, width = page->right - page->left, top = page->top;
    pen_font(page->cr, size, false);
    guint rows = 1;
    while (rows < count && table_width(page, keys, count, rows) > width)
        rows++;
    double x = page->left + (centred ? (width - table_width(page, keys, count, rows)) / 2 : 0);
    for (guint first = 0; first < count; first += rows) {
        double room = widest_label(page, keys + first, MIN(rows, count - first)), y = top;
        for (guint i = first; i < MIN(first + rows, count); i++) {
            draw_sample(page->cr, keys[i].series, x, y + 0.65 * size, SAMPLE);
            pen_font(page->cr, size, false);
            y += pen_paragraph(page->cr, x + INDENT, y, room, PEN_LEFT, keys[i].label) + 0.2 * size;
        }
        page->top = fmax(page->top, y);
        x += GAP + INDENT + room;
    }
}

static const struct chart_series *series_at(const chart *shown, guint index)
{
    return shown->series->pdata[index];
}

static guint group_end(const chart *shown, guint first)
{
    guint end = first;
    while (end < shown->series->len &&
           g_str_equal(series_at(shown, end)->group, series_at(shown, first)->group))
        end++;
    return end;
}

/* Whether a long legend gets shorter if each module is named once, as a heading. */
static bool wants_headings(const chart *shown)
{
    guint groups = 0;
    for (guint i = 0; i < shown->series->len; i = group_end(shown, i), groups++)
        if (!*series_at(shown, i)->group)
            return false;
    return shown->series->len > 4 && 2 * groups <= shown->series->len;
}

static void draw_group(const chart *shown, struct page *page, guint first, guint end)
{
    struct key keys[CHART_SERIES_LIMIT];
    const char *heading = series_at(shown, first)->group;
    for (guint i = first; i < end; i++) {
        const char *rest = text_after(series_at(shown, i)->label + strlen(heading), ", ");
        keys[i - first] = (struct key){ rest ?: "default", (int)i };
    }
    pen_font(page->cr, LEGEND_FONT * page->em, true);
    page->top += 2 + pen_paragraph(page->cr, page->left, page->top, page->right - page->left,
                                   PEN_LEFT, heading);
    draw_keys(page, keys, end - first, false);
    page->top += 0.3 * page->em;
}

void picture_draw_legend(const chart *shown, struct page *page, bool has_ideal)
{
    struct key keys[CHART_SERIES_LIMIT + 2];
    guint count = 0, series = shown->series->len;
    bool headings = wants_headings(shown);
    for (guint i = 0; headings && i < series; i = group_end(shown, i))
        draw_group(shown, page, i, group_end(shown, i));
    for (; !headings && series > 1 && count < series; count++)
        keys[count] = (struct key){ series_at(shown, count)->label, (int)count };
    if (has_ideal)
        keys[count++] = (struct key){ "Ideal scaling", KEY_IDEAL };
    if (shown->has_repeats)
        keys[count++] = (struct key){ "Range of repeats", KEY_REPEATS };
    draw_keys(page, keys, count, !headings);
}
