#include "model/options.h"

static const struct settings_command commands[COMMAND_COUNT + 1] = {
    [COMMAND_AGENT] = { "agent", NULL, "Measure this node's jobs and serve their metrics" },
    [COMMAND_TOP] = { "top", NULL, "Show this node's jobs, live" },
    [COMMAND_GPUS] = { "gpus", NULL, "List this node's GPUs, and who holds and uses them" },
    [COMMAND_DOCTOR] = { "doctor", NULL, "Say what was found, and why something is missing" },
    [COMMAND_CAPTURE] = { "capture", "[FILE.tar.gz|FOLDER]",
                          "Save this node's files for a bug report or a replay" },
};

enum {
    AGENT = 1 << COMMAND_AGENT,
    TOP = 1 << COMMAND_TOP,
    GPUS = 1 << COMMAND_GPUS,
    DOCTOR = 1 << COMMAND_DOCTOR,
    CAPTURE = 1 << COMMAND_CAPTURE,
    READS_NODE = AGENT | TOP | GPUS | DOCTOR | CAPTURE,
};

#define OPTION(option, kind, field, takers)                                                        \
    .name = (option), .type = SETTING_##kind, .offset = offsetof(struct options, field),           \
    .commands = (takers)

static const struct setting settings[] = {
    { OPTION("listen", TEXT, listen, AGENT), "HOST:PORT", "127.0.0.1:10770",
      .help = "Serve at this address" },
    { OPTION("tls-cert", TEXT, tls_cert, AGENT), "FILE",
      .help = "Serve HTTPS with this PEM certificate chain" },
    { OPTION("tls-key", TEXT, tls_key, AGENT), "FILE", .help = "The certificate's PEM key" },
    { OPTION("read-token-file", TEXT, read_token_file, AGENT), "FILE",
      .help = "Require this file's bearer token on every route but /healthz" },
    { OPTION("once", FLAG, once, AGENT), .help = "Print one sample and exit" },
    { OPTION("format", CHOICE, format, AGENT), "prometheus|json", "prometheus",
      .help = "The format for --once" },
    { OPTION("interval", DURATION, interval, AGENT), "DURATION", "10s",
      .help = "The sampling period", .minimum = "10ms", .maximum = "1h" },
    { OPTION("max-age", DURATION, max_age, AGENT), "DURATION", "1s",
      .help = "A scrape reads counters afresh when they are older than this", .maximum = "1h" },

    { OPTION("interval", DURATION, interval, TOP), "DURATION", "2s",
      .help = "The time between updates", .minimum = "10ms", .maximum = "1h" },
    { OPTION("user", TEXT, user, TOP), "NAME", .help = "Show only this user's jobs" },
    { OPTION("sort", CHOICE, sort, TOP), "cpu|memory|gpu|time|user|id", "cpu",
      .help = "The order of the jobs" },
    { OPTION("json", FLAG, json, GPUS), .help = "Print JSON" },
    { OPTION("release", FLAG, release, GPUS), .help = "Make the agent let go of the GPU driver" },
    { OPTION("resume", FLAG, resume, GPUS), .help = "Undo --release" },

    { OPTION("root", TEXT, root, READS_NODE), "DIR", "/",
      .help = "Read sys/, proc/ and etc/ below this folder" },
    { OPTION("hostname", TEXT, hostname, READS_NODE), "NAME",
      .help = "This node's name, as the scheduler knows it" },
    { OPTION("cluster", TEXT, cluster, READS_NODE), "NAME",
      .help = "The cluster's name, in place of the scheduler's own" },
    { OPTION("disk-path", TEXT, disk_path, READS_NODE), "DIR", "/tmp",
      .help = "The file system whose size is the disk resource" },
    { OPTION("nvidia-smi", TEXT, nvidia_smi, READS_NODE), "PATH",
      .help = "Read GPUs with this program in place of NVML" },
    { OPTION("gpu-numbering", CHOICE, gpu_numbering, READS_NODE), "auto|minor|index", "auto",
      .help = "Whether the scheduler's GPU numbers are device minors or NVML indices" },
    { OPTION("gpu-deadline", DURATION, gpu_deadline, READS_NODE), "DURATION", "10s",
      .help = "How long a GPU reading may take", .minimum = "50ms", .maximum = "10m" },
    { OPTION("gpu-release-file", TEXT, gpu_release_file, READS_NODE), "FILE",
      "/run/jobgauge/gpus-released", .help = "While this file exists, leave the GPU driver alone" },
    { OPTION("slurm-conf", TEXT, slurm_conf, READS_NODE), "FILE",
      .help = "Where slurm.conf is, with gres.conf beside it" },
    { OPTION("no-scheduler-commands", FLAG, no_scheduler_commands, READS_NODE),
      .help = "Never run scontrol or bjobs" },
    { OPTION("scheduler-deadline", DURATION, scheduler_deadline, READS_NODE), "DURATION", "5s",
      .help = "How long a scheduler's command may take", .minimum = "50ms", .maximum = "10m" },
    { 0 },
};

const struct settings_schema options_schema = { settings, commands };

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
