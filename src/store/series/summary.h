/* Encodes a summary: the means and peaks of some series on one grid. All numbers are varints:
 *
 *     version  start (ms)  step (ms)  count of steps
 *     for each series: its name as in a chunk; for its means and then its peaks, the highest in the
 *         series' steps, and the number that stands for that, or 0 if it stands for itself; and
 *         three columns: how many 64ths of each step were measured, the means, and how far the
 *         peaks are above them
 *
 * In a column, 0 and a number n repeats the last value n times, and any other is the zigzag of a
 * change. */
#pragma once

#include "store/series/downsample.h"

#define SUMMARY_STEP_LIMIT 1100
#define SUMMARY_EXACT UINT64_MAX

/* Appends count steps of the downsampler's lines, from the first. A series' means, and its peaks,
 * are rounded to so many parts of their highest. Returns whether any step was measured. */
bool summary_encode(GString *out, const downsampler_t *downsampler, unsigned first, unsigned count,
                    uint64_t parts);

/* These are false if the bytes are damaged. visit may be NULL. */
bool summary_grid(const void *bytes, size_t size, struct grid *grid);
bool summary_decode(const void *bytes, size_t size, series_visit *visit, void *data);
