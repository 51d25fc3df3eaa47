/* Checks periodically for alert conditions, and reports each once. It never acts on a job. */
#pragma once

#include "hub/hub.h"

/* Checks the settings, and starts with the loop if they name a target. */
struct alerts *alerts_new(struct hub *hub, GError **error);
/* Whether a delivery is under way. */
bool alerts_are_busy(const struct alerts *alerts);
/* None of its store tasks may be waiting. Accepts NULL. */
void alerts_free(struct alerts *alerts);
