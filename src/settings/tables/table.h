/* The command bits and the macro that the tables of options are written with. */
#pragma once

#include "settings/options.h"

enum {
    AGENT = 1 << COMMAND_AGENT,
    HUB = 1 << COMMAND_HUB,
    SERVE = 1 << COMMAND_SERVE,
    TOP = 1 << COMMAND_TOP,
    GPUS = 1 << COMMAND_GPUS,
    FABRIC = 1 << COMMAND_FABRIC,
    RUN = 1 << COMMAND_RUN,
    REPORT = 1 << COMMAND_REPORT,
    JOBS = 1 << COMMAND_JOBS,
    USAGE = 1 << COMMAND_USAGE,
    IMPORT = 1 << COMMAND_IMPORT,
    RECONCILE = 1 << COMMAND_RECONCILE,
    STORE = 1 << COMMAND_STORE,
    TOKEN = 1 << COMMAND_TOKEN,
    LOGIN = 1 << COMMAND_LOGIN,
    DOCTOR = 1 << COMMAND_DOCTOR,
    CAPTURE = 1 << COMMAND_CAPTURE,
    READS_NODE = AGENT | TOP | GPUS | FABRIC | RUN | DOCTOR | CAPTURE,
    SHOWS_NODE = TOP | GPUS | FABRIC,
    ASKS_HUB = RUN | REPORT | JOBS | USAGE | RECONCILE | LOGIN,
    OPENS_STORE = HUB | IMPORT | STORE | TOKEN,
};

#define OPTION(option, kind, field, takers)                                                        \
    .name = (option), .type = SETTING_##kind, .offset = offsetof(struct options, field),           \
    .commands = (takers)

extern const struct setting node_settings[], meter_settings[], compat_settings[], uplink_settings[],
    hub_settings[], query_settings[], advice_settings[], run_settings[], storage_settings[],
    access_settings[], alert_settings[];
