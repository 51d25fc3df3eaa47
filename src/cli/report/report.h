/* Writes a job's report as text that fits on one screen. */
#pragma once

#include "util/json.h"

#include <stdio.h>

/* record is as record_json gives it with detail; its "time_zone", if any, is used for dates. series
 * is as the API gives it, or NULL. stream is where out will go: it decides on width, colour and
 * whether Unicode will do. */
void report_write(GString *out, const json_t *record, const json_t *series, FILE *stream);

/* The table of a heterogeneous job's components, which goes above their reports. */
void report_write_components(GString *out, const json_t *record, FILE *stream);

/* How a record's or a usage row's energy was obtained, as a new string such as "estimated; CPUs
 * only". NULL without energy. */
char *report_energy_kind(const json_t *object);

/* The directives that the advice suggests, each once. They are neither wrapped nor indented, so
 * that they work when pasted into a job script. */
GString *report_lines_to_paste(const json_t *record);
