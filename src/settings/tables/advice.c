#include "settings/tables/table.h"

#define ADVICE(option, kind, field) OPTION("advice-" option, kind, advice.field, HUB | RUN)
#define RATIO(option, field)                                                                       \
    ADVICE(option, NUMBER, field), .placeholder = "RATIO", .minimum = "0", .maximum = "1"
#define FACTOR(option, field)                                                                      \
    ADVICE(option, NUMBER, field), .placeholder = "FACTOR", .minimum = "1", .maximum = "100"

const struct setting advice_settings[] = {
    { ADVICE("after", DURATION, after), "DURATION", "60s",
      .help = "Give no advice on a job that is shorter than this" },
    { RATIO("coverage", coverage), .fallback = "0.9",
      .help = "Suggest less only if this much of the run was watched" },
    { ADVICE("off", LIST, off), "RULE", .help = "Leave out this rule's findings" },

    { RATIO("gpu-low", gpu_low), .fallback = "0.25", .help = "GPU use below this is low" },
    { RATIO("gpu-oversized", gpu_oversized), .fallback = "0.2",
      .help = "Look for a MIG slice when GPU use is below this" },
    { ADVICE("cores-per-gpu", NUMBER, cores_per_gpu), "N", "12",
      .help = "A job may hold this many cores for each GPU, used or not", .minimum = "0" },

    { RATIO("cpu-low", cpu_low), .fallback = "0.6", .help = "Use of cores below this is low" },
    { RATIO("cpu-serial", cpu_serial), .fallback = "0.8",
      .help = "A job that keeps one core this busy, and no other, is serial" },
    { RATIO("cpu-starved", cpu_starved), .fallback = "0.5",
      .help = "A job that waits for a CPU for this part of its run is starved" },

    { RATIO("memory-low", memory_low), .fallback = "0.5",
      .help = "Memory is oversized when the peak is below this part of it" },
    { FACTOR("memory-headroom", memory_headroom), .fallback = "1.25",
      .help = "Suggest this many times the peak" },
    { ADVICE("memory-least", SIZE, memory_least), "SIZE", "128M",
      .help = "The least memory to suggest, and to be worth saving", .minimum = "1M" },
    { FACTOR("memory-growth", memory_growth), .fallback = "2",
      .help = "After a kill for memory, suggest this many times the limit" },

    { RATIO("time-low", time_low), .fallback = "0.4",
      .help = "A time limit is oversized when the run took less than this part of it" },
    { FACTOR("time-headroom", time_headroom), .fallback = "1.5",
      .help = "Suggest this many times the run time" },
    { ADVICE("time-least", DURATION, time_least), "DURATION", "5m",
      .help = "The least time to suggest, and to be worth saving", .minimum = "1m" },

    { RATIO("io-bound", io_bound), .fallback = "0.3",
      .help = "A job that waits for disks for this part of its run is bound by them" },
    { RATIO("node-imbalance", node_imbalance), .fallback = "0.5",
      .help = "A node is out of balance below this part of the busiest node's load" },
    { ADVICE("rail-traffic", SIZE, rail_traffic), "SIZE", "50M",
      .help = "Judge the rails of a node that moves this much in a second" },
    { RATIO("rail-idle", rail_idle), .fallback = "0.05",
      .help = "A rail is idle below this part of the busiest rail's traffic" },

    { ADVICE("lsf-memory", CHOICE, lsf_memory), "host|slot", "host",
      .help = "Whether this site's LSF counts -M for a host or for a slot" },
    { ADVICE("mig-prefix", TEXT, mig_prefix), "TEXT",
      .help = "What precedes a MIG profile in Slurm's GPU types, such as nvidia_a100_" },
    { 0 },
};
