#include "store/series/chunk.h"

#include <math.h>
#include <string.h>

#define CHUNK_VERSION 1

enum { TOKEN_REPEAT, TOKEN_MISSING };

struct column {
    struct reading name;
    GString *tokens;
    uint64_t value;
    unsigned filled, repeats; /* samples so far, and how many of them are not yet in tokens */
};

struct chunk {
    GArray *times, *columns;
    int64_t interval;
    unsigned cursor; /* samples list their series in the same order, so the next is tried first */
};

int64_t series_milliseconds(double seconds)
{
    return seconds > 0 ? llround(fmin(seconds, 1e12) * 1000) : 0;
}

uint64_t series_steps(const struct reading *reading)
{
    return (uint64_t)llround(
        fmin(reading->value / series_metric(reading->series)->series.step, 0x1p60));
}

void series_put_name(GString *out, const struct reading *reading)
{
    wire_put_varint(out, reading->series);
    wire_put_varint(out, strlen(reading->device));
    if (*reading->device)
        g_string_append(out, reading->device);
}

bool series_get_name(struct wire_reader *in, struct reading *reading)
{
    uint64_t length;
    if (!wire_get_varint(in, &reading->series) || !series_metric(reading->series) ||
        !wire_get_varint(in, &length) || length >= sizeof reading->device ||
        length > (uint64_t)(in->end - in->at))
        return false;
    *(char *)mempcpy(reading->device, in->at, length) = '\0';
    in->at += length;
    return true;
}

static void column_clear(void *column)
{
    g_string_free(((struct column *)column)->tokens, TRUE);
}

chunk_t *chunk_new(void)
{
    chunk_t *chunk = g_new0(chunk_t, 1);
    chunk->times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    chunk->columns = g_array_new(FALSE, FALSE, sizeof(struct column));
    g_array_set_clear_func(chunk->columns, column_clear);
    return chunk;
}

void chunk_free(chunk_t *chunk)
{
    if (!chunk)
        return;
    g_array_unref(chunk->times);
    g_array_unref(chunk->columns);
    g_free(chunk);
}

static struct column *column_for(chunk_t *chunk, const struct reading *reading)
{
    GArray *columns = chunk->columns;
    for (unsigned tried = 0; tried < columns->len; tried++) {
        chunk->cursor = (chunk->cursor + 1) % columns->len;
        struct column *column = &g_array_index(columns, struct column, chunk->cursor);
        if (column->name.series == reading->series &&
            strcmp(column->name.device, reading->device) == 0)
            return column;
    }
    struct column column = { .name = *reading, .tokens = g_string_new(NULL) };
    chunk->cursor = columns->len;
    g_array_append_val(columns, column);
    return &g_array_index(columns, struct column, chunk->cursor);
}

static void put_run(struct column *column, int token, unsigned count)
{
    if (!count)
        return;
    wire_put_varint(column->tokens, token);
    wire_put_varint(column->tokens, count);
}

/* Brings the tokens up to the given sample. */
static void catch_up(struct column *column, unsigned sample)
{
    put_run(column, TOKEN_REPEAT, column->repeats);
    put_run(column, TOKEN_MISSING, sample - column->filled);
    column->repeats = 0;
    column->filled = sample;
}

void chunk_add(chunk_t *chunk, const struct series_point *point)
{
    GArray *times = chunk->times;
    int64_t at = series_milliseconds(point->time);
    if (!times->len || at != g_array_index(times, int64_t, times->len - 1))
        g_array_append_val(times, at);
    chunk->interval = MAX(chunk->interval, series_milliseconds(point->interval));
    struct column *column = column_for(chunk, &point->reading);
    unsigned sample = times->len - 1;
    uint64_t value = series_steps(&point->reading);
    if (column->filled > sample)
        return;
    if (column->filled < sample || value != column->value)
        catch_up(column, sample);
    if (value == column->value)
        column->repeats++;
    else
        wire_put_varint(column->tokens, 1 + wire_zigzag((int64_t)(value - column->value)));
    column->value = value;
    column->filled++;
}

void chunk_encode(chunk_t *chunk, GString *out, int64_t *first_at, int64_t *last_at)
{
    wire_put_varint(out, CHUNK_VERSION);
    wire_put_varint(out, chunk->interval);
    wire_put_varint(out, chunk->times->len);
    *first_at = *last_at = 0;
    for (int64_t i = 0, step = 0; i < chunk->times->len; i++) {
        int64_t at = g_array_index(chunk->times, int64_t, i);
        wire_put_varint(out, wire_zigzag(at - *last_at - step));
        step = i ? at - *last_at : chunk->interval;
        *first_at = i ? *first_at : at;
        *last_at = at;
    }
    for (unsigned i = 0; i < chunk->columns->len; i++) {
        struct column *column = &g_array_index(chunk->columns, struct column, i);
        catch_up(column, chunk->times->len);
        series_put_name(out, &column->name);
        g_string_append_len(out, column->tokens->str, (gssize)column->tokens->len);
    }
}

static bool decode_column(struct wire_reader *in, const uint64_t *times, uint64_t count,
                          struct series_point *point, series_visit *visit, void *data)
{
    uint64_t value = 0, token, run;
    for (uint64_t sample = 0; sample < count; sample += run) {
        run = 1;
        if (!wire_get_varint(in, &token) ||
            (token <= TOKEN_MISSING && (!wire_get_varint(in, &run) || run > count - sample)))
            return false;
        if (token > TOKEN_MISSING)
            value += (uint64_t)wire_unzigzag(token - 1);
        point->reading.value = (double)value * series_metric(point->reading.series)->series.step;
        for (uint64_t i = 0; token != TOKEN_MISSING && i < run; i++) {
            point->time = (double)times[sample + i] / 1000;
            visit(point, data);
        }
    }
    return true;
}

bool chunk_decode(const void *bytes, size_t size, series_visit *visit, void *data)
{
    if (!size)
        return false;
    struct wire_reader in = { bytes, (const uint8_t *)bytes + size };
    uint64_t version, interval, count, times[CHUNK_SAMPLE_LIMIT];
    if (!wire_get_varint(&in, &version) || version != CHUNK_VERSION ||
        !wire_get_varint(&in, &interval) || !wire_get_varint(&in, &count) ||
        count > CHUNK_SAMPLE_LIMIT)
        return false;
    for (uint64_t i = 0, last = 0, step = 0, change; i < count; last = times[i++]) {
        if (!wire_get_varint(&in, &change))
            return false;
        times[i] = last + step + (uint64_t)wire_unzigzag(change);
        step = i ? times[i] - last : interval;
    }
    struct series_point point = { .interval = (double)interval / 1000 };
    while (in.at < in.end)
        if (!series_get_name(&in, &point.reading) ||
            !decode_column(&in, times, count, &point, visit, data))
            return false;
    return true;
}
