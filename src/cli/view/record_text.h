/* Formats the fields of a record from the API as text. */
#pragma once

#include "util/json.h"
#include "util/units.h"

/* The "time_zone" of a record or a reply, or this machine's. */
GTimeZone *record_zone(const json_t *object);

/* The id that its user knows. */
const char *record_display_id(const json_t *record);

/* "2026-11-03 14:05", and "Nov 03 14:05" or, if over 180 days ago, "2025-11-03". */
struct short_text record_time(const json_t *record, const char *key, GTimeZone *zone);
struct short_text record_brief_time(const json_t *record, const char *key, GTimeZone *zone);

struct short_text amount_text(double amount); /* 0, <0.01, 0.25, 13.5, 1250 */
struct short_text money_text(double amount);  /* <0.01, 12.50 */
struct short_text mass_text(double grams);    /* 25 g, 1.2 kg */
