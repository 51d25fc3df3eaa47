/* Counts what somebody has done in the last minute, for rate limits. Any thread may use it. */
#pragma once

#include <stdbool.h>

#define THROTTLE_SECONDS 60

struct throttle *throttle_new(void);
void throttle_free(struct throttle *throttle);

/* Adds more, which may be 0, to the count of what by whom, and returns the count. */
unsigned throttle_count(struct throttle *throttle, const char *what, const char *whom,
                        unsigned more);
