/* Measurements are doubles in base units. NAN is "unknown", so that arithmetic on an unknown value
 * stays unknown; INFINITY is "no limit". Outputs leave both out. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNKNOWN ((double)NAN)
#define KIB 1024.0
#define MIB (1024.0 * KIB)
#define GIB (1024.0 * MIB)
#define SECONDS_PER_HOUR 3600.0
#define SECONDS_PER_DAY 86400.0
#define JOULES_PER_KWH 3.6e6

static inline bool known(double value)
{
    return isfinite(value);
}

static inline double known_or(double value, double fallback)
{
    return known(value) ? value : fallback;
}

/* The sum of those that are known, and unknown only if neither is. */
static inline double add_known(double a, double b)
{
    return known(a) ? a + known_or(b, 0) : b;
}

/* An unknown value leaves the place as it is. */
static inline void set_known(double *place, double value)
{
    *place = known_or(value, *place);
}

static inline void set_unknown(double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = UNKNOWN;
}

/* -1, 0 or 1, as for qsort. An unknown value compares equal to any. */
static inline int compare_numbers(double a, double b)
{
    return (a > b) - (a < b);
}

/* The same for two elements of an array of doubles. */
static inline int compare_doubles(const void *a, const void *b)
{
    return compare_numbers(*(const double *)a, *(const double *)b);
}

/* Reads decimal digits at *text and moves past them. False if there are none, or on overflow. */
bool scan_digits(const char **text, uint64_t *value);

/* The unsigned integer at text, which must end at a space, a newline or the end of the string.
 * Unknown for anything else, and for NULL. */
double parse_count(const char *text);

/* The integer on the line "KEY 123" or "KEY: 123"; the key must be the line's whole first word. */
double parse_keyed_count(const char *text, const char *key);

/* Calls visit for each range of a list such as "0-3,8" and returns how many numbers it holds.
 * Unknown if the list is empty or malformed; visit, which may be NULL, is then not called. */
double parse_ranges(const char *text, void (*visit)(unsigned first, unsigned last, void *data),
                    void *data);
