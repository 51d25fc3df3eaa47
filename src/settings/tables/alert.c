#include "settings/tables/table.h"

const struct setting alert_settings[] = {
    { OPTION("alert-webhook", TEXT, alert.webhook, HUB), "URL",
      .help = "POST each alert here, as JSON" },
    { OPTION("alert-command", TEXT, alert.command, HUB), "COMMAND",
      .help = "Run this shell command for each alert, with its text on standard input" },
    { OPTION("alert-idle-after", DURATION, alert.idle_after, HUB), "DURATION", "30m",
      .help = "Raise an alert when a job's GPU has been idle for this long", .minimum = "100ms" },
    { OPTION("alert-exempt-user", LIST, alert.exempt_users, HUB), "USER",
      .help = "But not for this user's jobs" },
    { OPTION("alert-exempt-queue", LIST, alert.exempt_queues, HUB), "QUEUE",
      .help = "Nor for this queue's" },
    { OPTION("alert-off", LIST, alert.off, HUB), "KIND",
      .help = "Never raise gpu-idle, gpu-lost, rail-down or node-silent" },
    { OPTION("maintenance", LIST, alert.maintenance, HUB), "FROM..UNTIL",
      .help = "Raise no alert in this time, such as 2027-01-09 08:00..2027-01-09 18:00" },
    { 0 },
};
