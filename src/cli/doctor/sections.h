/* The longer sections of jobgauge doctor. Each appends its heading and its lines. */
#pragma once

#include "probe/probe.h"

/* One line. mark is "ok", "none", "note" or "fix". */
void doctor_say(GString *out, const char *mark, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Takes the samples that it needs to hold the node's meter against its parts, if it has one. */
void doctor_watch_meters(probe *node);
void doctor_report_energy(GString *out, const GArray *meters, char *const *node_zones);
