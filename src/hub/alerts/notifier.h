/* Delivers one target's letters, one at a time, and tries again those that fail. */
#pragma once

#include "hub/alerts/targets.h"
#include "hub/hub.h"

struct courier *courier_start(struct hub *hub, const struct target *target);
/* Until it is false, the hub must go on, or a delivered letter would be sent again. */
bool courier_is_busy(const struct courier *courier);
void courier_free(struct courier *courier);
