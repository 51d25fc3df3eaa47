#include "term/table.h"

#include "util/text.h"

#define CELL_LIMIT 512

struct column {
    enum align align;
    int width;
};

struct table {
    GArray *columns;
    GPtrArray *cells; /* the headings come first */
};

table *table_new(void)
{
    table *self = g_new(table, 1);
    self->columns = g_array_new(FALSE, FALSE, sizeof(struct column));
    self->cells = g_ptr_array_new_with_free_func(g_free);
    return self;
}

void table_free(table *self)
{
    g_array_unref(self->columns);
    g_ptr_array_unref(self->cells);
    g_free(self);
}

static struct column *column_of(const table *self, unsigned cell)
{
    return &g_array_index(self->columns, struct column, cell % self->columns->len);
}

void table_column(table *self, const char *heading, enum align align)
{
    struct column column = { .align = align };
    g_array_append_val(self->columns, column);
    table_cell(self, heading);
}

void table_cell(table *self, const char *text)
{
    char *clean = text_clean(text && *text ? text : "-", CELL_LIMIT);
    struct column *column = column_of(self, self->cells->len);
    column->width = MAX(column->width, width_of(clean));
    g_ptr_array_add(self->cells, clean);
}

void table_write(const table *self, GString *out)
{
    for (unsigned i = 0; i < self->cells->len; i++) {
        const char *cell = self->cells->pdata[i];
        const struct column *column = column_of(self, i);
        int padding = column->width - width_of(cell);
        gboolean last = (i + 1) % self->columns->len == 0;
        if (column->align == ALIGN_RIGHT)
            g_string_append_printf(out, "%*s%s", padding, "", cell);
        else
            g_string_append_printf(out, "%s%*s", cell, padding, "");
        while (last && out->len > 0 && out->str[out->len - 1] == ' ')
            g_string_truncate(out, out->len - 1);
        g_string_append(out, last ? "\n" : "  ");
    }
}
