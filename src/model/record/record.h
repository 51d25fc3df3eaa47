/* A record is one run of a job, on all of its nodes. It is computed on demand from the job's usage
 * on each node and its accounting entry; only those are stored. */
#pragma once

#include "model/accounting_entry.h"
#include "model/job_usage/job_usage.h"

/* The scheduler name of a command that "jobgauge run" reported itself. */
#define SCHEDULER_RUN "run"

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
    /* Amounts are sums over the nodes that were seen, except held ones that the scheduler states.
     */
    double values[RECORD_VALUE_COUNT];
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
double record_sum_known(const struct record *record, enum job_metric value);
double record_sum_whole(const struct record *record, enum job_metric value);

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
