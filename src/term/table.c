#include "term/table.h"

#include <stdbool.h>
#include <string.h>

#include "util/text.h"

#define CELL_LIMIT 512

struct column {
    enum table_style style;
    GPtrArray *cells; /* the heading comes first */
    int width;
    bool filled, varies;
};

struct table {
    GArray *columns;
    unsigned cells_by_row; /* how many table_cell has added */
};

static void column_clear(void *column)
{
    g_ptr_array_unref(((struct column *)column)->cells);
}

table *table_new(void)
{
    table *self = g_new0(table, 1);
    self->columns = g_array_new(FALSE, FALSE, sizeof(struct column));
    g_array_set_clear_func(self->columns, column_clear);
    return self;
}

void table_free(table *self)
{
    g_array_unref(self->columns);
    g_free(self);
}

static struct column *column_at(const table *self, unsigned index)
{
    return &g_array_index(self->columns, struct column, index);
}

static void append(struct column *column, const char *text)
{
    char *cell = text_clean(text ?: "-", CELL_LIMIT);
    g_ptr_array_add(column->cells, cell);
    column->width = MAX(column->width, width_of(cell));
    column->varies |= column->cells->len > 2 && strcmp(cell, column->cells->pdata[1]) != 0;
}

static struct column *add_column(table *self, const char *heading, enum table_style style)
{
    struct column column = { style, .cells = g_ptr_array_new_with_free_func(g_free) };
    append(&column, heading);
    g_array_append_val(self->columns, column);
    return column_at(self, self->columns->len - 1);
}

void table_column(table *self, const char *heading, enum align align)
{
    g_assert(self->cells_by_row == 0);
    add_column(self, heading && *heading ? heading : NULL, align == ALIGN_RIGHT ? TABLE_NUMBER : 0)
        ->filled = true;
}

void table_cell(table *self, const char *text)
{
    append(column_at(self, self->cells_by_row++ % self->columns->len), text && *text ? text : NULL);
}

void table_add(table *self, const char *heading, enum table_style style, const char *text)
{
    unsigned i = 0;
    while (i < self->columns->len && strcmp(column_at(self, i)->cells->pdata[0], heading) != 0)
        i++;
    struct column *column =
        i < self->columns->len ? column_at(self, i) : add_column(self, heading, style);
    append(column, text);
    column->filled |= text != NULL;
}

void table_add_count(table *self, const char *heading, enum table_style style, double count)
{
    g_autofree char *text = count > 0 ? g_strdup_printf("%.0f", count) : NULL;
    table_add(self, heading, style | TABLE_NUMBER, text);
}

void table_add_flag(table *self, const char *heading, enum table_style style, gboolean flag)
{
    table_add(self, heading, style, flag ? "True" : "False");
}

static bool is_folded(const struct column *column)
{
    return column->filled && column->style & TABLE_FOLD && !column->varies;
}

static bool is_shown(const struct column *column)
{
    return column->filled && !is_folded(column);
}

static unsigned count_rows(const table *self)
{
    return self->columns->len ? column_at(self, 0)->cells->len : 0;
}

static void write_row(const table *self, unsigned row, bool framed, GString *out)
{
    for (unsigned i = 0; i < self->columns->len; i++) {
        const struct column *column = column_at(self, i);
        if (!is_shown(column))
            continue;
        const char *cell = row < column->cells->len ? column->cells->pdata[row] : "";
        int padding = column->width - width_of(cell);
        int before = column->style & TABLE_NUMBER ? padding : 0;
        g_string_append_printf(out, "%s%*s%s%*s%s", framed ? "| " : "", before, "", cell,
                               padding - before, "", framed ? " " : "  ");
    }
    while (!framed && out->len > 0 && out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append(out, framed ? "|\n" : "\n");
}

void table_write(const table *self, GString *out)
{
    for (unsigned row = 0; row < count_rows(self); row++)
        write_row(self, row, false, out);
}

static void write_rule(const table *self, GString *out)
{
    for (unsigned i = 0; i < self->columns->len; i++) {
        g_autofree char *dashes = g_strnfill((size_t)column_at(self, i)->width + 2, '-');
        if (is_shown(column_at(self, i)))
            g_string_append_printf(out, "+%s", dashes);
    }
    g_string_append(out, "+\n");
}

static void write_folded(const table *self, GString *out)
{
    size_t start = out->len;
    for (unsigned i = 0; i < self->columns->len; i++) {
        const char *const *cells = (void *)column_at(self, i)->cells->pdata;
        if (is_folded(column_at(self, i)))
            g_string_append_printf(out, "%s%s%s %s", out->len > start ? "   " : "", cells[0],
                                   g_str_has_suffix(cells[0], "?") ? "" : ":", cells[1]);
    }
    if (out->len > start)
        g_string_append_c(out, '\n');
}

void table_write_framed(const table *self, GString *out)
{
    write_folded(self, out);
    for (unsigned row = 0; row < count_rows(self); row++) {
        if (row < 2)
            write_rule(self, out);
        write_row(self, row, true, out);
    }
    write_rule(self, out);
}
