/* Every option of every command. The table in options.c describes each. */
#pragma once

#include "util/settings.h"

enum command {
    COMMAND_AGENT,
    COMMAND_TOP,
    COMMAND_GPUS,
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
};

extern const struct settings_schema options_schema;

/* argv starts with the command's name. Call options_clear whatever the result. */
bool options_load(struct options *options, enum command command, char **argv, GError **error);
void options_clear(struct options *options);
