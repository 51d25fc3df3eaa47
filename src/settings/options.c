#include "settings/tables/table.h"

static const struct settings_command commands[COMMAND_COUNT + 1] = {
    [COMMAND_RUN] = { { "run", "-- COMMAND [ARGUMENT...]", "Run a command and report what it used",
                        "-- ./solver input.dat\n"
                        "--quiet --json record.json -- ./solver",
                        "json quiet" },
                      NULL },
    [COMMAND_REPORT] = { { "report", "ID", "Show what a job used, and what to ask for next time",
                           "1011\n"
                           "1011 --apply job.sh > better.sh",
                           "run wait json html apply" },
                         NULL },
    [COMMAND_JOBS] = { { "jobs", NULL, "List recorded jobs",
                         "--since 2d --state failed,timeout\n"
                         "--since 7d --sort waste --limit 20",
                         "since user account state sort limit json csv" },
                       NULL },
    [COMMAND_USAGE] = { { "usage", NULL, "Sum up held and used hours for a period",
                          "--by account --period 2026-11 --csv",
                          "by period user account json csv" },
                        NULL },
    [COMMAND_LOGIN] = { { "login", NULL, "Print a link that opens the hub's pages as you",
                          "--hub hub.example:10771", "hub" },
                        NULL },
    [COMMAND_TOP] = { { "top", NULL, "Show this node's jobs, live", "--sort gpu",
                        "interval user sort hub" },
                      NULL },
    [COMMAND_GPUS] = { { "gpus", NULL, "List this node's GPUs, and who holds and uses them",
                         "\n"
                         "--hub hub.example:10771",
                         "hub json" },
                       NULL },
    [COMMAND_FABRIC] = { { "fabric", NULL, "Show this node's network traffic, rail by rail",
                           "--interval 5s --count 12", "interval count rails json" },
                         NULL },
    [COMMAND_BENCH] = { { "bench", "COMMAND", "Find the best size for a simulation", NULL, NULL },
                        NULL },
    [COMMAND_SERVE] = { { "serve", NULL, "Start a hub and an agent: all that one machine needs",
                          "\n"
                          "--data /var/lib/jobgauge --user jobgauge",
                          "listen data user" },
                        NULL },
    [COMMAND_AGENT] = { { "agent", NULL, "Measure this node's jobs and serve their metrics",
                          "--once\n"
                          "--hub hub.example:10771 --token-file /etc/jobgauge/agent.token",
                          "hub token-file listen once interval" },
                        NULL },
    [COMMAND_HUB] = { { "hub", NULL, "Keep the records of a cluster's jobs",
                        "--data /var/lib/jobgauge", "listen data tls-cert tls-key access admin" },
                      NULL },
    [COMMAND_IMPORT] = { { "import", NULL, "Load earlier jobs from the scheduler's history",
                           "--since 90d", "since until data" },
                         "hub" },
    [COMMAND_RECONCILE] = { { "reconcile", NULL,
                              "Compare a period's jobs and hours with the scheduler's, and mend "
                              "them",
                              "--period 2026-11", "period since until json" },
                            NULL },
    [COMMAND_STORE] = { { "store", "backup FILE|check|copy",
                          "Back up or check the records, or copy them from SQLite to other engines",
                          "backup /backups/jobgauge.db\n"
                          "check",
                          "data" },
                        "hub" },
    [COMMAND_TOKEN] = { { "token", "create|list|revoke ...", "Manage the tokens of the hub's API",
                          "create alice --expires 90d\n"
                          "create prometheus --all",
                          "label expires all" },
                        "hub" },
    [COMMAND_DOCTOR] = { { "doctor", NULL, "Say what was found, and why something is missing",
                           "\n"
                           "--hub hub.example:10771",
                           "hub root" },
                         NULL },
    [COMMAND_CAPTURE] = { { "capture", "[FILE.tar.gz|FOLDER]",
                            "Save this node's files for a bug report or a replay", "node.tar.gz",
                            NULL },
                          NULL },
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
