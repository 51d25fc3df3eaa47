/* Compresses consecutive samples of one job usage or node into a chunk. All numbers are varints:
 *
 *     version  interval (ms)  count of samples
 *     for each sample: its time (ms), as the zigzag of how much its step differs from the last
 *     for each series: its id, its device's length and bytes, and tokens until count is reached
 *
 * Values are whole multiples of the series' step. A token of 0 and a number n repeats the last
 * value n times, 1 and n leaves out n samples, and any other is 1 more than the zigzag of a change.
 */
#pragma once

#include "format/wire/wire.h"
#include "store/series/point.h"

#define CHUNK_SAMPLE_LIMIT 4096

typedef struct chunk chunk_t;
chunk_t *chunk_new(void);
void chunk_free(chunk_t *chunk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(chunk_t, chunk_free)

/* Points come in order of time, for at most CHUNK_SAMPLE_LIMIT samples. */
void chunk_add(chunk_t *chunk, const struct series_point *point);
void chunk_encode(chunk_t *chunk, GString *out, int64_t *first_at, int64_t *last_at);

/* False if the bytes are damaged; points before the damage have been visited. */
bool chunk_decode(const void *bytes, size_t size, series_visit *visit, void *data);

/* The rows of the table recent use these encodings too. */
int64_t series_milliseconds(double seconds);
uint64_t series_steps(const struct reading *reading);
void series_put_name(GString *out, const struct reading *reading);
bool series_get_name(struct wire_reader *in, struct reading *reading);
