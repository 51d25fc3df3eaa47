/* Finds the days by which usage is summed, in the time zone that the database was created with. */
#pragma once

#include "store/store.h"

/* The start of the day that a time is in, and of the day after one. */
double day_of(const store_t *store, double time);
double day_after(const store_t *store, double day);

bool days_differ(const store_t *store, double earlier, double later);
