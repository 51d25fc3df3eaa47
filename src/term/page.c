#include "term/page.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/number.h"
#include "util/text.h"

#define WIDEST 1000
#define PARAGRAPH_LIMIT 4096

static const char *const escapes[STYLE_COUNT] = {
    [STYLE_FAINT] = "2", [STYLE_STRONG] = "1",   [STYLE_HEADING] = "1",  [STYLE_CHOSEN] = "1;4",
    [STYLE_GOOD] = "32", [STYLE_WARNING] = "33", [STYLE_ALERT] = "1;31",
};

int page_width(FILE *stream)
{
    double asked = parse_count(g_getenv("COLUMNS"));
    struct winsize size;
    if (asked > 0)
        return (int)fmin(asked, WIDEST);
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void page_init(struct canvas *page, int width)
{
    canvas_init(page, width, G_MAXINT, g_get_charset(NULL));
}

void page_paragraph(struct canvas *page, enum style style, const char *format, ...)
{
    g_autofree char *raw = FORMATTED(format);
    g_autofree char *text = text_clean(raw, PARAGRAPH_LIMIT);
    int left = page->column, room = MAX(canvas_room(page), 2);
    const char *at = text;
    do {
        size_t length = width_prefix(at, room);
        const char *space = at[length] ? memrchr(at, ' ', length + 1) : NULL;
        length = space && space > at ? (size_t)(space - at) : length;
        canvas_move(page, page->row, left);
        canvas_write(page, style, "%.*s", (int)length, at);
        canvas_next_row(page);
        at += length + strspn(at + length, " ");
    } while (*at);
}

static int by_place(const void *a, const void *b)
{
    const struct canvas_span *one = a, *other = b;
    return one->row - other->row ?: one->column - other->column;
}

void page_finish(struct canvas *page, FILE *stream, GString *out)
{
    bool colour = isatty(fileno(stream)) && !*(g_getenv("NO_COLOR") ?: "") &&
                  strcmp(g_getenv("TERM") ?: "dumb", "dumb") != 0;
    g_array_sort(page->spans, by_place);
    unsigned next = 0;
    for (int row = 0; row < page->row; row++) {
        for (int column = 0; next < page->spans->len; next++) {
            struct canvas_span *span = &g_array_index(page->spans, struct canvas_span, next);
            if (span->row != row)
                break;
            if (!*g_strchomp(span->text))
                continue;
            const char *escape = colour ? escapes[span->style] : NULL;
            g_string_append_printf(out, "%*s", MAX(span->column - column, 0), "");
            if (escape)
                g_string_append_printf(out, "\033[%sm%s\033[0m", escape, span->text);
            else
                g_string_append(out, span->text);
            column = span->column + width_of(span->text);
        }
        g_string_append_c(out, '\n');
    }
    canvas_clear(page);
}

enum style style_of_state(const char *state)
{
    static const char *const calm[] = { "completed", "ended", "cancelled", "requeued", NULL };
    if (!state || g_strv_contains(calm, state))
        return STYLE_PLAIN;
    return strcmp(state, "running") == 0 ? STYLE_GOOD : STYLE_ALERT;
}
