/* How metrics are declared: once each, in a table indexed by id. Every output walks the tables. */
#pragma once

#include <stddef.h>

#define METRIC_PREFIX "jobgauge_"

enum metric_kind { METRIC_GAUGE, METRIC_COUNTER };
enum metric_unit {
    UNIT_COUNT,
    UNIT_FRACTION,
    UNIT_RATIO,
    UNIT_SECONDS,
    UNIT_BYTES,
    UNIT_WATTS,
    UNIT_JOULES,
    UNIT_CELSIUS
};

struct metric {
    const char *field; /* in JSON */
    /* For Prometheus, after the prefix; NULL for a value that only JSON and the views show.
     * Neighbouring rows with one name are a family: they differ in label, and the first has the
     * help. */
    const char *name;
    const char *label; /* such as mode="user", or NULL */
    enum metric_kind kind;
    enum metric_unit unit;
    const char *column; /* its heading in a table, or NULL */
    const char *help;
};

/* How many decimals are worth printing in a unit. */
static inline int metric_decimals(const struct metric *metric)
{
    switch (metric->unit) {
    case UNIT_COUNT:
    case UNIT_BYTES:
        return 0;
    case UNIT_WATTS:
    case UNIT_JOULES:
    case UNIT_CELSIUS:
        return 3;
    default:
        return 6;
    }
}
