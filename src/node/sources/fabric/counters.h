/* Which files hold a rail's counters. */
#pragma once

#include "node/sources/fabric/port.h"

enum counter_family { COUNTERS_VERBS, COUNTERS_SLINGSHOT, COUNTERS_INTERFACE };

struct counter_source {
    enum counter_family family;
    enum rail_metric metric;
    const char *files; /* added up where there are several, with spaces between them */
    int bits;          /* at which it may stop, for one that can be narrower than 64 */
    bool in_words;     /* of four bytes, whatever the link's width */
};

/* The port's sources one by one, better ones first: pass NULL for the first. NULL ends them. */
const struct counter_source *source_next(const struct port *port,
                                         const struct counter_source *after);

/* The folder that holds the source's files, as a new string. */
char *source_folder(const struct port *port, const struct counter_source *source);
