/* Defines the tables, as the migrations that lead to them. */
#pragma once

#include "store/sql/sql.h"

/* Step n brings a database from version n to n + 1. Ends with NULL. */
extern const char *const schema_steps[];

/* Takes an empty or older database through the steps, all or none. A newer one is left untouched.
 */
bool schema_migrate(struct sql *db, const char *const *steps, GError **error);
