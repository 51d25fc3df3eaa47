#include "term/canvas.h"

#include "term/bar.h"
#include "util/text.h"

#define TEXT_LIMIT 4096

static void span_clear(void *span)
{
    g_free(((struct canvas_span *)span)->text);
}

void canvas_init(struct canvas *canvas, int width, int height, bool unicode)
{
    *canvas = (struct canvas){ .width = width,
                               .height = height,
                               .unicode = unicode,
                               .spans = g_array_new(FALSE, FALSE, sizeof(struct canvas_span)) };
    g_array_set_clear_func(canvas->spans, span_clear);
}

void canvas_clear(struct canvas *canvas)
{
    g_array_unref(canvas->spans);
}

void canvas_move(struct canvas *canvas, int row, int column)
{
    canvas->row = row;
    canvas->column = MAX(column, 0);
}

void canvas_next_row(struct canvas *canvas)
{
    canvas_move(canvas, canvas->row + 1, 0);
}

int canvas_room(const struct canvas *canvas)
{
    return MAX(canvas->width - canvas->column, 0);
}

static void put(struct canvas *canvas, enum style style, const char *clean)
{
    if (canvas->row >= 0 && canvas->row < canvas->height && canvas_room(canvas) > 0 && *clean) {
        struct canvas_span span = { canvas->row, canvas->column, style,
                                    g_strndup(clean, width_prefix(clean, canvas_room(canvas))) };
        g_array_append_val(canvas->spans, span);
    }
    canvas->column += width_of(clean);
}

void canvas_write(struct canvas *canvas, enum style style, const char *format, ...)
{
    g_autofree char *raw = FORMATTED(format);
    g_autofree char *clean = text_clean(raw, TEXT_LIMIT);
    put(canvas, style, clean);
}

void canvas_field(struct canvas *canvas, enum style style, const char *text, int width,
                  enum align align)
{
    if (width <= 0)
        return;
    g_autofree char *clean = text_clean(text, TEXT_LIMIT);
    const char *mark = "";
    if (width_of(clean) > width) {
        clean[width_prefix(clean, width - 1)] = '\0';
        mark = canvas->unicode ? "…" : "~";
    }
    int padding = width - width_of(clean) - width_of(mark);
    int before = align == ALIGN_RIGHT ? padding : 0;
    canvas_write(canvas, style, "%*s%s%s%*s", before, "", clean, mark, padding - before, "");
}

void canvas_bar(struct canvas *canvas, enum style style, double part, int width)
{
    g_autoptr(GString) bar = g_string_new(NULL);
    int filled = bar_append(bar, part, width, canvas->unicode);
    int length = (int)width_prefix(bar->str, filled);
    canvas_write(canvas, style, "%.*s", length, bar->str);
    put(canvas, STYLE_FAINT, bar->str + length);
}
