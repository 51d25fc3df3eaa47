/* Holds one meter's state: where its files are, and the total that is made of their readings. */
#pragma once

#include "model/meter.h"
#include "util/root.h"

#define METER_LIMIT 256

struct meter_state {
    struct meter meter;
    char energy_file[32], power_file[32]; /* in meter.path; one of them may be empty */
    char scope_file[96];                  /* the path of one that tells what it covers, or empty */
    double scale;                         /* from the files' units to joules and watts */
    double range;                         /* joules at which the counter wraps, or unknown */

    struct {
        double joules;
        double counter, watts, time; /* of the last reading that succeeded */
        bool failing, warned;
        bool repeats; /* it shows the counter of its package's first die */
    } state;
};

/* A meter that has no files and has never been read. */
struct meter_state meter_state_new(enum meter_source source, enum meter_scope scope);

/* Records a reading in joules and watts, either or both unknown. Returns the joules that it adds,
 * or unknown if the reading failed. */
double meter_state_book(struct meter_state *meter_state, double counter, double watts, double now);

/* A new array of struct meter_state for the sources whose bits are set. node_zones names the meters
 * that add up to the whole node; with NULL or "auto", a meter that surely covers it is taken. */
GArray *meter_states_find(const root *node, unsigned sources, char *const *node_zones);

/* Calls visit for every file that finding and reading the meter may need. */
void meter_state_visit_files(const struct meter_state *meter_state,
                             void (*visit)(const char *path, void *data), void *data);
