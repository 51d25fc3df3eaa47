#include "format/text_writer.h"

#include <stdint.h>
#include <string.h>

#include "util/number.h"

void labels_append(GString *labels, const char *name, const char *value)
{
    if (labels->len)
        g_string_append_c(labels, ',');
    g_string_append(g_string_append(labels, name), "=\"");
    for (const char *at = value ?: ""; *at; at++) {
        if (*at == '"' || *at == '\\' || *at == '\n')
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *at == '\n' ? 'n' : *at);
    }
    g_string_append_c(labels, '"');
}

static char *write_digits(char *at, uint64_t number, int width)
{
    char digits[20], *first = digits + sizeof digits;
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (--width > 0 || number);
    return mempcpy(at, first, digits + sizeof digits - first);
}

char *write_number(char *at, double value, int decimals)
{
    static const double scales[] = { 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6 };
    if (fabs(value) >= 1e18)
        return strchr(g_ascii_dtostr(at, NUMBER_TEXT_SIZE, value), '\0');
    if (value < 0) {
        *at++ = '-';
        value = -value;
    }
    uint64_t whole = (uint64_t)value;
    uint64_t fraction = (uint64_t)lrint((value - (double)whole) * scales[decimals]);
    if ((double)fraction >= scales[decimals]) {
        whole++;
        fraction = 0;
    }
    at = write_digits(at, whole, 1);
    if (fraction == 0)
        return at;
    for (; fraction % 10 == 0; fraction /= 10)
        decimals--;
    *at++ = '.';
    return write_digits(at, fraction, decimals);
}

void series_begin(struct series_writer *writer, const struct metric *row)
{
    if (!writer->family || g_strcmp0(writer->family->name, row->name) != 0) {
        writer->family = row;
        writer->announced = FALSE;
    }
    writer->row = row;
    writer->opening_length = (size_t)g_snprintf(writer->opening, sizeof writer->opening, "%s%s",
                                                writer->prefix, row->name ?: "");
}

static void announce(struct series_writer *writer)
{
    const struct metric *family = writer->family;
    g_string_append_printf(writer->out, "# HELP %s %s\n# TYPE %s %s\n", writer->opening,
                           family->help, writer->opening,
                           metric_is_total(family) ? "counter" : "gauge");
    writer->announced = TRUE;
}

void series_write(struct series_writer *writer, const GString *labels, double value)
{
    const struct metric *row = writer->row;
    if (!known(value) || !row->name)
        return;
    if (!writer->announced)
        announce(writer);
    size_t common = labels ? labels->len : 0, own = row->label ? strlen(row->label) : 0;
    GString *out = writer->out;
    size_t start = out->len, most = writer->opening_length + common + own + NUMBER_TEXT_SIZE + 8;
    if (start + most >= out->allocated_len)
        g_string_set_size(out, start + most);

    char *at = mempcpy(out->str + start, writer->opening, writer->opening_length);
    if (common + own) {
        *at++ = '{';
        if (common)
            at = mempcpy(at, labels->str, common);
        if (common && own)
            *at++ = ',';
        if (own)
            at = mempcpy(at, row->label, own);
        *at++ = '}';
    }
    *at++ = ' ';
    at = write_number(at, value, metric_decimals(row));
    *at++ = '\n';
    *at = '\0';
    out->len = at - out->str;
}
