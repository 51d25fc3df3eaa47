/* The running jobs as a list in which each id stands once. A job can have several folders on one
 * host: under several slurmd, or under LSF with its scripts. Those are added up. */
#pragma once

#include "node/jobs/tracker.h"

struct roster {
    GPtrArray *jobs; /* of struct job */
    GHashTable *groups;
};

void roster_init(struct roster *roster);
void roster_clear(struct roster *roster);

void roster_rebuild(struct roster *roster, const struct tracker *tracker);

/* Keeps the counters of a folder that ends, so that its job's sums do not fall. */
void roster_retire(struct roster *roster, const struct tracked_job *part);

/* Brings the sums up to date with their parts. */
void roster_add_up(struct roster *roster);
