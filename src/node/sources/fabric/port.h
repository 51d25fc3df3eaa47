/* Reads one rail: a port's link state and counters, which it keeps as totals across resets. */
#pragma once

#include "model/rail.h"
#include "util/root.h"

#define RAIL_LIMIT 256

struct counter {
    const struct counter_source *source; /* NULL until one has given a number */
    double last, before_resets;          /* in the source's own unit */
    unsigned failures, pause;            /* pause counts the reads to skip */
    bool warned;
};

/* Plain data, so that a worker can have a copy. */
struct port {
    struct rail rail;
    char folder[192];
    struct counter counters[RAIL_METRIC_COUNT];
    bool gone;
    bool warned_of_state;
};

/* A new array of the node's ports, by device and number, none of them read yet. patterns is the
 * value of --rails. */
GArray *ports_find(const root *node, char *const *patterns);

/* Reads the link's state and traffic; a thorough read takes the rate and the errors too. Each file
 * may be a command to the adapter's firmware, so this belongs on a worker. */
void port_read(struct port *port, const root *node, bool thorough);

/* Calls visit for every file that finding and reading the port may need. */
void port_visit_files(const struct port *port, void (*visit)(const char *path, void *data),
                      void *data);
