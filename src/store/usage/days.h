/* The days by which usage is summed up. They are those of the zone that the database began in. */
#pragma once

#include "store/store.h"

/* The start of the day that a time is in, and of the day after one. */
double day_of(const store_t *store, double time);
double day_after(const store_t *store, double day);

bool days_differ(const store_t *store, double earlier, double later);
