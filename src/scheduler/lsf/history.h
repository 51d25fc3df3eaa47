/* Reads LSF's accounting entries from the output of bjobs. */
#pragma once

#include "scheduler/accounting.h"

/* Appends the entries that the query wants from the output of bjobs, whose times are in UTC. now
 * gives a year to dates that have none. */
bool lsf_history_read(const char *output, const struct accounting_query *query, double now,
                      GPtrArray *entries, GError **error);
