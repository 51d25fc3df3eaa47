/* Reads the node's energy meters. It needs no event loop, and it can block: an ACPI meter asks the
 * BMC. One thread at a time may use a set. */
#pragma once

#include "model/meter.h"
#include "util/root.h"

/* Read at least this often, in seconds: two wraps of a RAPL counter would look like one. */
#define METERS_LONGEST_GAP 30

enum { METERS_RAPL = 1U << METER_RAPL, METERS_ALL = (1U << (METER_CRAY + 1)) - 1 };

typedef struct meters meters;

/* The meters of the sources whose bits are set. They are looked for at the first read, and now and
 * then after it. node_zones is the value of --node-meter, or NULL. */
meters *meters_new_of(root *node, unsigned sources, char *const *node_zones);

void meters_free(meters *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(meters, meters_free)

/* From now on, a meter that fails is reported in the log, once. */
void meters_warn(meters *self);

/* now is in seconds on a steady clock. */
void meters_read(meters *self, double now);

/* The joules of ENERGY_CPU or ENERGY_NODE since the first read. Unknown if no meter of that source
 * answered the last read. */
double meters_gained(const meters *self, enum energy_source source);

/* Appends each struct meter as of the last read. */
void meters_list(const meters *self, GArray *list);
