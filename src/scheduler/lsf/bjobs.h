/* Parses the records that "bjobs -json" prints. */
#pragma once

#include "model/job.h"
#include "util/json.h"

/* An object with each record under the id that users know, such as "42[2]". */
json_t *bjobs_records(const char *output, GError **error);

/* A field's text; NULL if it is missing, empty or "-". */
const char *bjobs_field(const json_t *record, const char *key);

/* Sets the user, the queue, the account and the name. */
void bjobs_read_names(const json_t *record, struct job_identity *identity);
