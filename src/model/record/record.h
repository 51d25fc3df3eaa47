/* A record is one run of a job, on all of its nodes. It is computed on demand from the job's usage
 * on each node and its accounting entry; only those are stored. */
#pragma once

#include "model/accounting_entry.h"
#include "model/job_usage/job_usage.h"

/* The scheduler name of a command that "jobgauge run" reported itself. */
#define SCHEDULER_RUN "run"

/* Amounts are sums over the nodes that were seen, except held amounts that the scheduler states. */
enum record_value {
    RECORD_START,
    RECORD_END, /* unknown while it runs */
    RECORD_WALL,
    RECORD_TIME_LIMIT,
    RECORD_EXIT_CODE,
    RECORD_SIGNAL,
    RECORD_COVERAGE, /* the fraction of its node-seconds that agents observed */
    RECORD_NODES,
    RECORD_NODES_SEEN,

    RECORD_CPUS,
    RECORD_CPU_HELD,     /* CPU-seconds */
    RECORD_CPU_MEASURED, /* those of them whose use is known */
    RECORD_CPU_SECONDS,
    RECORD_CPU_USER,
    RECORD_CPU_SYSTEM,
    RECORD_CPU_THROTTLED,
    RECORD_CPU_EFFICIENCY,
    RECORD_NODE_CPUS_BUSY, /* the mean on the busiest node */
    RECORD_NODE_CPU_PEAK,  /* the most in one sampling period on any node */

    RECORD_MEMORY_PEAK, /* the likely one, between the next two: see struct memory_peak */
    RECORD_MEMORY_PEAK_LEAST,
    RECORD_MEMORY_PEAK_MOST,
    RECORD_MEMORY_LIMIT,
    RECORD_MEMORY_EFFICIENCY,
    RECORD_NODE_MEMORY_PEAK, /* on the worst node */
    RECORD_NODE_MEMORY_PEAK_LEAST,
    RECORD_NODE_MEMORY_PEAK_MOST,
    RECORD_SWAP_PEAK,
    RECORD_OOM_KILLS,

    RECORD_GPUS,
    RECORD_GPU_HELD,     /* card-seconds */
    RECORD_GPU_MEASURED, /* those of them whose use is known */
    RECORD_GPU_SECONDS,  /* card-seconds, weighted with utilization */
    /* The mean utilization of its devices, as nvidia-smi would show it for this job. */
    RECORD_GPU_UTILIZATION,
    RECORD_GPU_UTILIZATION_BEST, /* the mean of the busiest device */
    RECORD_GPUS_USED,            /* how many held devices ever showed any use */
    RECORD_GPU_MEMORY_PEAK,      /* on any one device */

    RECORD_DISK_READ,
    RECORD_DISK_WRITTEN,
    RECORD_IO_READ,
    RECORD_IO_WRITTEN,
    RECORD_PRESSURE_CPU,
    RECORD_PRESSURE_MEMORY,
    RECORD_PRESSURE_IO,
    RECORD_TRANSMIT, /* on nodes that it had alone */
    RECORD_RECEIVE,

    RECORD_ENERGY,
    RECORD_COST,
    RECORD_CO2, /* grams */

    RECORD_CPU_WASTE, /* measured and not used: CPU-seconds, and card-seconds */
    RECORD_GPU_WASTE,
    RECORD_CPUS_IDLE_NOW, /* held and not used in the latest sample; unknown unless it runs */
    RECORD_GPUS_IDLE_NOW,
    RECORD_VALUE_COUNT
};
/* Their names in JSON. */
extern const char *const record_value_names[RECORD_VALUE_COUNT];

struct finding {
    const char *rule;   /* "memory-oversized" */
    char *message;      /* with the evidence */
    char *suggestion;   /* lines for the job script, or NULL */
    const char *remove; /* an option that must leave the script with none in its place, or NULL */
};

/* The elements of an array, each by its latest run. */
struct array_summary {
    unsigned elements, running;
    unsigned unmeasured;                       /* those not seen on all nodes, or to their end */
    unsigned out_of_memory, timed_out, failed; /* failed: ended in any state but completed */
    unsigned unconfirmed;                      /* those that ended, and no scheduler has said how */
    unsigned unbounded;                        /* those that have no upper bound of memory */
    double unstarted; /* submitted and never seen to start; unknown if its size is */
    double began;     /* the start of its first run, even if that element was requeued later */
    bool waiting;     /* more elements are still to run */
    /* Over the elements for which the value is known. */
    double least[RECORD_VALUE_COUNT], most[RECORD_VALUE_COUNT];
};

struct record {
    char *scheduler;
    struct job_identity identity; /* its start, nodes and time_limit are among the values */
    unsigned run;                 /* 1, and more for a requeued or reused id; 0 for a whole array */
    char *state;
    double values[RECORD_VALUE_COUNT];
    /* RECORD_CPU_SECONDS without the nodes whose held CPUs are unknown. */
    double cpu_seconds_of_measured;
    GPtrArray *node_names; /* of char *, the unseen ones too */
    GPtrArray *nodes;      /* of struct job_usage, one for each node that was seen */
    GArray *sizes;         /* see model/resizes.h; NULL if the scheduler has said nothing */
    char *gpu_model;       /* of its first GPU, or NULL */
    /* A node missed its end and no scheduler gave it, so coverage may be too high. */
    bool end_unseen;
    bool runaway;           /* see struct open_end */
    bool awaits_accounting; /* a scheduler is being asked how its jobs end; set by the hub */
    bool energy_estimated;
    const char *energy_covers; /* "node", "cpu+gpu", "cpu", "gpu", "mixed" or NULL */
    char *currency;
    /* For an element of an array, or for a whole array, whose amounts are its elements' sums; the
     * peaks, limits and what was held are then the largest of any element, and the nodes those of
     * the one with the most memory. Otherwise NULL. */
    struct array_summary *array;
    GArray *findings; /* of struct finding */
};

/* A record with nothing known, not even its state. */
struct record *record_new(void);

/* From dated job usages (see job_usage_place), an accounting entry, or both. Either may be NULL. */
struct record *record_build(const GPtrArray *usages, const struct accounting_entry *entry);
void record_free(struct record *record);
typedef struct record record_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(record_t, record_free)

bool record_is_running(const struct record *record);

/* Whether the job had nodes that were not seen. */
static inline bool record_is_partial(const struct record *record)
{
    return record->values[RECORD_NODES_SEEN] < record->values[RECORD_NODES];
}

/* Sums over nodes. The first skips unknown values; the second is unknown unless every node of the
 * job has the value. */
double record_sum_known(const struct record *record, enum job_usage_value value);
double record_sum_whole(const struct record *record, enum job_usage_value value);

/* Merges covers, which may be NULL, into energy_covers, which becomes "mixed" if they differ. */
void record_cover_energy(struct record *record, const char *covers);

struct tariff {
    double price, co2_grams; /* for a kWh; either may be unknown */
    char *currency;
};
void record_price(struct record *record, const struct tariff *tariff);

/* Adds an element to a whole array's record; NULL starts one. */
struct record *record_add_element(struct record *whole, const struct record *element);

/* Notes that more elements of a whole array are still to run. */
void record_await_elements(struct record *whole);
