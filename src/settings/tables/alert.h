/* Options for what raises an alert, and where it is sent. */
#pragma once

#include "settings/settings.h"

struct alert_options {
    char *webhook, *command;
    double idle_after;
    GStrv off, exempt_users, exempt_queues, maintenance;
};
