/* What a run adds to usage. It is stored with the run, so that exactly the same can be taken back
 * when the record is amended, even by a later release that works it out differently.
 *
 * The charges of ended runs are also summed up by day, in usage_days, so that a month's usage costs
 * the same however many jobs it had. Those sums are whole thousandths, which cancel exactly. */
#pragma once

#include "model/record.h"
#include "store/store.h"

/* In CPU-seconds, card-seconds and joules. These numbers are stored. */
enum amount {
    AMOUNT_CPU_HELD,
    AMOUNT_CPU_MEASURED,
    AMOUNT_CPU_USED,
    AMOUNT_GPU_HELD,
    AMOUNT_GPU_MEASURED,
    AMOUNT_GPU_USED,
    AMOUNT_ENERGY,
    AMOUNT_COUNT
};
#define AMOUNT_SCALE 1000

/* What kinds of figure went into a sum of energy: one bit for an estimate, and one for each thing
 * that meters can cover. They are stored, in usage_days above the bits of the known amounts. */
#define ENERGY_MARK_ESTIMATED 1
#define ENERGY_MARKS_SHIFT 16

/* As a record's energy_covers; NULL if there is no energy. */
const char *energy_marks_cover(uint64_t marks);

/* One for each GPU model of the run. The first also has all that is not a GPU's. */
struct charge_line {
    char gpu_model[GPU_TEXT_SIZE];
    double amounts[AMOUNT_COUNT];
};

typedef struct charge {
    double start, end; /* of a running job: the last moment at which it was seen */
    uint64_t booked;   /* whether it is in usage_days */
    char *cluster, *user, *account, *queue, *state;
    uint64_t energy_marks;
    GArray *lines; /* of struct charge_line; none for a self-reported run */
} charge_t;
extern const struct wire_layout charge_layout;

void charge_init(struct charge *charge);
void charge_clear(struct charge *charge);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(charge_t, charge_clear)

/* In place of charge_init. */
void charge_of_record(struct charge *charge, const struct record *record);

/* The part of it that falls into [since, until), by time; unknown if it did not run then. */
double charge_part_in(const struct charge *charge, double since, double until);

/* Adds a booked charge to usage_days, or with a sign of -1 takes it back. */
void charge_book(store_t *store, const struct charge *charge, int sign);

/* The start of the day of usage_days that a time is in, and of the day after one. */
double usage_day(const store_t *store, double time);
double usage_next_day(const store_t *store, double day);
