#include "settings/tables/table.h"

static const struct settings_command commands[COMMAND_COUNT + 1] = {
    [COMMAND_RUN] = { "run", "-- COMMAND [ARGUMENT...]", "Run a command and report what it used" },
    [COMMAND_REPORT] = { "report", "ID", "Show what a job used, and what to ask for next time" },
    [COMMAND_JOBS] = { "jobs", NULL, "List recorded jobs" },
    [COMMAND_USAGE] = { "usage", NULL, "Sum up held and used hours for a period" },
    [COMMAND_LOGIN] = { "login", NULL, "Print a link that opens the hub's pages as you" },
    [COMMAND_TOP] = { "top", NULL, "Show this node's jobs, live" },
    [COMMAND_GPUS] = { "gpus", NULL, "List this node's GPUs, and who holds and uses them" },
    [COMMAND_FABRIC] = { "fabric", NULL, "Show this node's network traffic, rail by rail" },
    [COMMAND_BENCH] = { "bench", "COMMAND", "Find the best size for a simulation" },
    [COMMAND_SERVE] = { "serve", NULL, "Start a hub and an agent: all that one machine needs" },
    [COMMAND_AGENT] = { "agent", NULL, "Measure this node's jobs and serve their metrics" },
    [COMMAND_HUB] = { "hub", NULL, "Keep the records of a cluster's jobs" },
    [COMMAND_IMPORT] = { "import", NULL, "Load earlier jobs from the scheduler's history", "hub" },
    [COMMAND_RECONCILE] = { "reconcile", NULL,
                            "Compare a period's jobs and hours with the scheduler's, and mend "
                            "them" },
    [COMMAND_STORE] = { "store", "backup FILE|check|copy",
                        "Back up or check the records, or copy them from SQLite to other engines",
                        "hub" },
    [COMMAND_TOKEN] = { "token", "create|list|revoke ...", "Manage the tokens of the hub's API",
                        "hub" },
    [COMMAND_DOCTOR] = { "doctor", NULL, "Say what was found, and why something is missing" },
    [COMMAND_CAPTURE] = { "capture", "[FILE.tar.gz|FOLDER]",
                          "Save this node's files for a bug report or a replay" },
};

static const struct setting *const tables[] = {
    hub_settings,   storage_settings, access_settings, alert_settings,
    query_settings, run_settings,     uplink_settings, meter_settings,
    node_settings,  compat_settings,  advice_settings, NULL,
};

const struct settings_schema options_schema = { tables, commands };

bool options_load(struct options *options, enum command command, char **argv, GError **error)
{
    *options = (struct options){ 0 };
    return settings_load(&options_schema, command, argv, options, &options->operands, error);
}

void options_clear(struct options *options)
{
    settings_clear(&options_schema, options);
    g_clear_pointer(&options->operands, g_strfreev);
}
