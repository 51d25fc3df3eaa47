/* Every option of every command. The tables in tables/ describe them, by subject. */
#pragma once

#include "settings/tables/access.h"
#include "settings/tables/advice.h"
#include "settings/tables/alert.h"
#include "settings/tables/compat.h"
#include "settings/tables/hub.h"
#include "settings/tables/meter.h"
#include "settings/tables/query.h"
#include "settings/tables/run.h"
#include "settings/tables/storage.h"
#include "settings/tables/uplink.h"

enum command {
    COMMAND_RUN,
    COMMAND_REPORT,
    COMMAND_JOBS,
    COMMAND_USAGE,
    COMMAND_LOGIN,
    COMMAND_TOP,
    COMMAND_GPUS,
    COMMAND_FABRIC,
    COMMAND_BENCH,
    COMMAND_SERVE,
    COMMAND_AGENT,
    COMMAND_HUB,
    COMMAND_IMPORT,
    COMMAND_RECONCILE,
    COMMAND_STORE,
    COMMAND_TOKEN,
    COMMAND_DOCTOR,
    COMMAND_CAPTURE,
    COMMAND_COUNT
};

/* Only the command's own options are set; the rest are zero. */
struct options {
    GStrv operands; /* never NULL after a successful load */

    char *root, *hostname, *cluster, *disk_path;
    double interval, max_age;
    char *nvidia_smi, *gpu_numbering, *gpu_release_file;
    double gpu_deadline;
    char *slurm_conf;
    bool no_scheduler_commands;
    double scheduler_deadline;

    char *listen, *tls_cert, *tls_key, *read_token_file;
    bool once;
    char *format;

    char *user, *sort;
    bool json, release, resume;

    struct access_options access;
    struct advice_options advice;
    struct alert_options alert;
    struct compat_options compat;
    struct hub_options hub;
    struct meter_options meter;
    struct query_options query;
    struct run_options run;
    struct storage_options storage;
    struct uplink_options uplink;
};

extern const struct settings_schema options_schema;

/* argv starts with the command's name. Call options_clear whatever the result. */
bool options_load(struct options *options, enum command command, char **argv, GError **error);
void options_clear(struct options *options);
