/* Delivers one target's letters, one at a time, and tries again those that fail. */
#pragma once

#include "hub/alerts/targets.h"
#include "hub/hub.h"

struct notifier *notifier_start(struct hub *hub, const struct target *target);
/* Until it is false, the hub must go on, or a delivered letter would be sent again. */
bool notifier_is_busy(const struct notifier *notifier);
void notifier_free(struct notifier *notifier);
