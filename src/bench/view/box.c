#include "bench/view/box.h"

#include <stdbool.h>
#include <string.h>

#include "util/text.h"

#define CELL_LIMIT 400

struct column {
    const char *heading;
    enum box_style style;
    GPtrArray *cells;
    int width;
    bool filled, varies;
};

struct box {
    GArray *columns;
};

static void column_clear(void *column)
{
    g_ptr_array_unref(((struct column *)column)->cells);
}

box *box_new(void)
{
    box *self = g_new(box, 1);
    self->columns = g_array_new(FALSE, FALSE, sizeof(struct column));
    g_array_set_clear_func(self->columns, column_clear);
    return self;
}

void box_free(box *self)
{
    g_array_unref(self->columns);
    g_free(self);
}

static struct column *column_at(const box *self, unsigned index)
{
    return &g_array_index(self->columns, struct column, index);
}

void box_add(box *self, const char *heading, enum box_style style, const char *text)
{
    unsigned i = 0;
    while (i < self->columns->len && strcmp(column_at(self, i)->heading, heading) != 0)
        i++;
    if (i == self->columns->len) {
        struct column added = { heading, style, g_ptr_array_new_with_free_func(g_free),
                                .width = (int)strlen(heading) };
        g_array_append_val(self->columns, added);
    }
    struct column *column = column_at(self, i);
    char *cell = text_clean(text ?: "-", CELL_LIMIT);
    g_ptr_array_add(column->cells, cell);
    column->width = MAX(column->width, (int)g_utf8_strlen(cell, -1));
    column->filled |= text != NULL;
    column->varies |= strcmp(cell, column->cells->pdata[0]) != 0;
}

void box_add_count(box *self, const char *heading, enum box_style style, double count)
{
    g_autofree char *text = count > 0 ? g_strdup_printf("%.0f", count) : NULL;
    box_add(self, heading, style | BOX_NUMBER, text);
}

void box_add_flag(box *self, const char *heading, enum box_style style, gboolean flag)
{
    box_add(self, heading, style, flag ? "True" : "False");
}

static bool is_folded(const struct column *column)
{
    return column->filled && column->style & BOX_FOLD && !column->varies;
}

enum { RULE = -2, HEADINGS = -1 };

static void write_line(const box *self, int row, GString *out)
{
    for (unsigned i = 0; i < self->columns->len; i++) {
        const struct column *column = column_at(self, i);
        if (!column->filled || is_folded(column))
            continue;
        if (row == RULE) {
            g_autofree char *dashes = g_strnfill((size_t)column->width + 2, '-');
            g_string_append_printf(out, "+%s", dashes);
            continue;
        }
        const char *cell = row == HEADINGS ? column->heading : column->cells->pdata[row];
        int padding = column->width - (int)g_utf8_strlen(cell, -1);
        bool right = column->style & BOX_NUMBER;
        g_string_append_printf(out, "| %*s%s%*s ", right ? padding : 0, "", cell,
                               right ? 0 : padding, "");
    }
    g_string_append(out, row == RULE ? "+\n" : "|\n");
}

void box_write(const box *self, GString *out)
{
    size_t start = out->len;
    for (unsigned i = 0; i < self->columns->len; i++) {
        const struct column *column = column_at(self, i);
        if (is_folded(column))
            g_string_append_printf(out, "%s%s%s %s", out->len > start ? "   " : "", column->heading,
                                   g_str_has_suffix(column->heading, "?") ? "" : ":",
                                   (char *)column->cells->pdata[0]);
    }
    if (out->len > start)
        g_string_append_c(out, '\n');
    write_line(self, RULE, out);
    write_line(self, HEADINGS, out);
    write_line(self, RULE, out);
    for (unsigned row = 0; row < column_at(self, 0)->cells->len; row++)
        write_line(self, (int)row, out);
    write_line(self, RULE, out);
}
