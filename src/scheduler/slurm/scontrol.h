/* The records that "scontrol -d show job" prints. */
#pragma once

#include <glib.h>

/* The text of each record by its job id, with only the lines that we read. Users' text can imitate
 * a record, so an id that stands twice gets an empty text. */
GHashTable *scontrol_records(const char *output);

/* The value of a KEY=VALUE word as a new string; NULL if it is missing, empty or "(null)". */
char *scontrol_field(const char *record, const char *key);

/* Seconds in "[DAYS-]HH:MM:SS" or "MM:SS"; INFINITY for UNLIMITED, and otherwise unknown. */
double slurm_duration(const char *text);
