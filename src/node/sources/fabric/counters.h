/* Lists the sysfs files that hold a rail's counters, for each kind of adapter. */
#pragma once

#include "model/rail.h"

#define INTERFACES "sys/class/net"

enum counter_family { COUNTERS_VERBS, COUNTERS_SLINGSHOT, COUNTERS_INTERFACE };

struct counter_source {
    enum counter_family family;
    enum rail_metric metric;
    const char *files; /* added up where there are several, with spaces between them */
    int bits;          /* the width at which it may saturate, if that can be under 64 */
    bool in_words;     /* it counts words of four bytes, whatever the link's width */
};

/* Iterates over the rail's sources, better ones first. Pass NULL for the first; NULL marks the
 * end. */
const struct counter_source *source_next(const struct rail *rail,
                                         const struct counter_source *after);

/* The directory that holds the source's files, as a new string. */
char *source_folder(const struct rail *rail, const char *port_folder,
                    const struct counter_source *source);
