/* Adds up usNIC statistics. A line does not say whether its counts are cumulative or only its own
 * period's. So each series keeps both its last line and the sum of all, and the choice is made at
 * the end. */
#include "cli/fabric/usnic/usnic.h"

#include <string.h>

#include "util/number.h"

/* Only a line's tail is kept: the statistics are under 600 bytes, and always end the line. */
#define LINE_TAIL 2048
#define UNNAMED_DEVICE_LIMIT 16
/* Cumulative counts never fall, but a garbled line may seem to. So counts are taken as relative
 * only if they fall in more than one step in this many. */
#define STEPS_PER_FALL 8

/* One process on one device. */
struct series {
    struct usnic_line last;
    int place;
    double sums[USNIC_COUNTER_COUNT];
};

usnic_tally *usnic_tally_new(bool relative)
{
    usnic_tally *self = g_new0(usnic_tally, 1);
    self->relative = relative;
    self->series = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    self->partial_line = g_string_new(NULL);
    return self;
}

void usnic_tally_free(usnic_tally *self)
{
    g_hash_table_unref(self->series);
    g_string_free(self->partial_line, TRUE);
    g_free(self);
}

static struct series *series_at(usnic_tally *self, const struct usnic_line *line, int place)
{
    g_autofree char *key =
        g_strdup_printf("%s %d %d %s %d", line->host, line->pid, line->rank, line->device, place);
    struct series *series = g_hash_table_lookup(self->series, key);
    if (series)
        return series;
    if (g_hash_table_size(self->series) == USNIC_SERIES_LIMIT) {
        self->overflowed = true;
        return NULL;
    }
    series = g_new0(struct series, 1);
    *series = (struct series){ .last.report = -1, .place = place };
    g_hash_table_insert(self->series, g_steal_pointer(&key), series);
    return series;
}

/* Open MPI before 2.0 names no device, but each device numbers its own reports. So a line belongs
 * to the first device whose last report has a lower number. */
static struct series *series_of(usnic_tally *self, const struct usnic_line *line)
{
    if (*line->device)
        return series_at(self, line, 0);
    for (int place = 1; place <= UNNAMED_DEVICE_LIMIT; place++) {
        struct series *series = series_at(self, line, place);
        if (!series || series->last.report < line->report)
            return series;
    }
    return NULL;
}

static void note_step(usnic_tally *self, const double *before, const double *after)
{
    bool moved = false, fell = false;
    for (int c = 0; c < USNIC_COUNTER_COUNT; c++) {
        moved |= after[c] != before[c];
        fell |= after[c] < before[c];
    }
    self->steps += moved;
    self->falls += fell;
}

/* A manual report does not reset the counters, so adding it would count them twice. */
static bool take(usnic_tally *self, const struct usnic_line *line)
{
    bool manual = isnan(line->report);
    if (manual && !*line->device)
        return true;
    struct series *series = series_of(self, line);
    if (!series)
        return false;
    if (series->last.report >= 0)
        note_step(self, series->last.counts, line->counts);
    series->last = *line;
    for (int c = 0; c < USNIC_COUNTER_COUNT && !manual; c++)
        series->sums[c] += line->counts[c];
    return true;
}

static void end_line(usnic_tally *self)
{
    const char *text = self->partial_line->str;
    unsigned starts = usnic_count_starts(text);
    struct usnic_line line;
    bool taken = starts && usnic_parse(text, &line) && take(self, &line);
    self->lines += taken;
    self->skipped += starts - taken;
    g_string_truncate(self->partial_line, 0);
}

void usnic_tally_feed(usnic_tally *self, const char *bytes, size_t length)
{
    GString *line = self->partial_line;
    for (const char *at = bytes; at < bytes + length; at++) {
        if (*at == '\n' || *at == '\r')
            end_line(self);
        else if (*at)
            g_string_append_c(line, *at);
        if (line->len == 2 * LINE_TAIL)
            g_string_erase(line, 0, LINE_TAIL);
    }
}

bool usnic_tally_is_relative(const usnic_tally *self)
{
    return self->relative || self->falls * STEPS_PER_FALL > self->steps;
}

static int in_order(const void *a, const void *b)
{
    const struct usnic_row *one = a, *other = b;
    return one->rank - other->rank                    ?: strverscmp(one->host, other->host)
           ?: strverscmp(one->device, other->device) ?: one->place - other->place;
}

GArray *usnic_tally_rows(const usnic_tally *self)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct usnic_row));
    bool relative = usnic_tally_is_relative(self);
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->series);
    for (struct series *series; g_hash_table_iter_next(&each, NULL, (void **)&series);) {
        const struct usnic_line *last = &series->last;
        struct usnic_row row = { last->host, last->device, last->rank, .place = series->place };
        memcpy(row.counts, relative ? series->sums : last->counts, sizeof row.counts);
        g_array_append_val(rows, row);
    }
    /* A job that calls mpirun again has the same rank in several processes. */
    g_array_sort(rows, in_order);
    struct usnic_row *all = (struct usnic_row *)rows->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < rows->len; i++) {
        if (kept == 0 || in_order(&all[kept - 1], &all[i]) != 0)
            all[kept++] = all[i];
        else
            for (int c = 0; c < USNIC_COUNTER_COUNT; c++)
                all[kept - 1].counts[c] += all[i].counts[c];
    }
    return g_array_set_size(rows, kept);
}
