/* The commands of "jobgauge bench". argv[0] is the command's name. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "settings/command_line.h"

extern const struct command_help bench_generate_help, bench_submit_help, bench_status_help,
    bench_cancel_help, bench_analyze_help, bench_plot_help, bench_migrate_help;

bool bench_generate(char **argv, GError **error);
bool bench_submit(char **argv, GError **error);
bool bench_status(char **argv, GError **error);
bool bench_cancel(char **argv, GError **error);
bool bench_analyze(char **argv, GError **error);
bool bench_plot(char **argv, GError **error);
bool bench_migrate(char **argv, GError **error);

/* analyze, when it is given log files. */
bool analyze_logs(char **paths, bool json, GError **error);
