/* The hub's own options, and the price of energy. */
#pragma once

#include "model/record/record.h"
#include "settings/settings.h"

struct hub_options {
    char *data, *time_zone, *since, *until;
    double keep_series, silent_after, ask_every, max_connections;
    struct tariff tariff;
};
