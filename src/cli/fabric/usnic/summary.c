/* Writes usNIC totals by rank and by device, as a table or as JSON. */
#include "cli/fabric/fabric.h"

#include <string.h>

#include "term/table.h"
#include "util/json.h"
#include "util/number.h"

static const struct {
    const char *field, *column;
} counters[USNIC_COUNTER_COUNT] = {
    [USNIC_SENDS] = { "sends", "SENDS" },
    [USNIC_RESENDS] = { "resends", "RESENDS" },
    [USNIC_TIMEOUT_RESENDS] = { "timeout_resends", NULL },
    [USNIC_FAST_RESENDS] = { "fast_resends", NULL },
    [USNIC_RECEIVES] = { "receives", "RECEIVES" },
    [USNIC_OUT_OF_WINDOW] = { "out_of_window", NULL },
    [USNIC_DUPLICATES] = { "duplicates", "DUPLICATES" },
    [USNIC_BAD_FRAGMENTS] = { "bad_fragments", "BAD" },
    [USNIC_CRC_ERRORS] = { "crc_errors", "CRC" },
};

static double resend_rate(const double *counts)
{
    return counts[USNIC_RESENDS] / counts[USNIC_SENDS];
}

static double error_rate(const double *counts)
{
    return (counts[USNIC_BAD_FRAGMENTS] + counts[USNIC_CRC_ERRORS]) / counts[USNIC_RECEIVES];
}

static int by_device(const void *a, const void *b)
{
    const struct usnic_row *one = a, *other = b;
    return strverscmp(one->device, other->device) ?: one->place - other->place;
}

/* One row for each device name, over all ranks. Those rows have no host. */
static GArray *add_up_devices(const GArray *rows)
{
    g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(struct usnic_row));
    g_array_sort(g_array_append_vals(sorted, rows->data, rows->len), by_device);
    GArray *sums = g_array_new(FALSE, TRUE, sizeof(struct usnic_row));
    struct usnic_row *sum = NULL;
    for (unsigned i = 0; i < sorted->len; i++) {
        const struct usnic_row *row = &g_array_index(sorted, struct usnic_row, i);
        if (!sum || by_device(sum, row) != 0) {
            g_array_append_vals(
                sums, &(struct usnic_row){ .device = row->device, .place = row->place }, 1);
            sum = &g_array_index(sums, struct usnic_row, sums->len - 1);
        }
        for (int c = 0; c < USNIC_COUNTER_COUNT; c++)
            sum->counts[c] += row->counts[c];
    }
    return sums;
}

static char *device_name(const struct usnic_row *row)
{
    return *row->device ? g_strdup(row->device) : g_strdup_printf("unnamed-%d", row->place);
}

/* Written row by row: one JSON tree for a large job would take many times the memory. */
static void write_json_rows(const GArray *rows, GString *out)
{
    g_string_append_c(out, '[');
    for (unsigned i = 0; i < rows->len; i++) {
        const struct usnic_row *row = &g_array_index(rows, struct usnic_row, i);
        g_autofree char *device = device_name(row);
        json_t *object =
            row->host ? json_pack("{si ss}", "rank", row->rank, "host", row->host) : json_object();
        json_object_set_new(object, "device", json_text(device));
        for (int c = 0; c < USNIC_COUNTER_COUNT; c++)
            json_object_set_new(object, counters[c].field, json_measure(row->counts[c]));
        /* Error rates that matter can be too small for json_measure's six decimals. */
        json_object_set_new(object, "resend_rate",
                            json_real(resend_rate(row->counts)) ?: json_null());
        json_object_set_new(object, "error_rate",
                            json_real(error_rate(row->counts)) ?: json_null());
        g_string_append(out, i ? "," : "");
        json_append(out, object, JSON_COMPACT);
    }
    g_string_append_c(out, ']');
}

static void number_cell(table *summary, double value, int decimals, const char *unit)
{
    g_autofree char *text = g_strdup_printf("%.*f%s", decimals, value, unit);
    table_cell(summary, known(value) ? text : NULL);
}

static void add_table_rows(table *summary, const GArray *rows)
{
    for (unsigned i = 0; i < rows->len; i++) {
        const struct usnic_row *row = &g_array_index(rows, struct usnic_row, i);
        g_autofree char *device = device_name(row);
        if (row->host)
            number_cell(summary, row->rank, 0, "");
        else
            table_cell(summary, "all");
        table_cell(summary, row->host ?: TABLE_BLANK);
        table_cell(summary, device);
        for (int c = 0; c < USNIC_COUNTER_COUNT; c++)
            if (counters[c].column)
                number_cell(summary, row->counts[c], 0, "");
        number_cell(summary, 100 * resend_rate(row->counts), 3, "%");
        number_cell(summary, 100 * error_rate(row->counts), 3, "%");
    }
}

static void write_table(const GArray *rows, const GArray *devices, GString *out)
{
    g_autoptr(table) summary = table_new();
    table_column(summary, "RANK", ALIGN_RIGHT);
    table_column(summary, "HOST", ALIGN_LEFT);
    table_column(summary, "DEVICE", ALIGN_LEFT);
    for (int c = 0; c < USNIC_COUNTER_COUNT; c++)
        if (counters[c].column)
            table_column(summary, counters[c].column, ALIGN_RIGHT);
    table_column(summary, "RESENT", ALIGN_RIGHT);
    table_column(summary, "ERRORS", ALIGN_RIGHT);
    add_table_rows(summary, rows);
    add_table_rows(summary, devices);
    table_write(summary, out);
}

void usnic_write(const usnic_tally *tally, bool json, GString *out)
{
    g_autoptr(GArray) rows = usnic_tally_rows(tally);
    g_autoptr(GArray) devices = add_up_devices(rows);
    const char *mode = usnic_tally_is_relative(tally) ? "relative" : "cumulative";
    if (!json) {
        write_table(rows, devices, out);
        g_string_append_printf(out, "%zu line%s of %s counts; %zu skipped as cut or interleaved\n",
                               tally->lines, tally->lines == 1 ? "" : "s", mode, tally->skipped);
        return;
    }
    g_string_append_printf(out, "{\"lines\":%zu,\"skipped\":%zu,\"mode\":\"%s\",\"ranks\":",
                           tally->lines, tally->skipped, mode);
    write_json_rows(rows, out);
    g_string_append(out, ",\"devices\":");
    write_json_rows(devices, out);
    g_string_append(out, "}\n");
}
