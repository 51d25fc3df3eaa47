#pragma once

#include <stdint.h>
#include <sys/time.h>

/* Seconds since boot, suspended time included. Never jumps. */
double clock_steady(void);

/* Unix seconds. May jump: use it to name a moment, never to measure a duration. */
double clock_wall(void);

struct timeval clock_timeval(double seconds);
