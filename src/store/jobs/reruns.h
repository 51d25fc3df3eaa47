/* Indexes the runs of an id that has many, as a job of scrontab does, by time and by number. So a
 * report is compared only with the runs that it could belong to. The column recurs of the table
 * jobs marks them: either all runs of an id are in the table reruns, or none is. */
#pragma once

#include "model/record/record.h"
#include "store/store.h"

/* Call whenever such a run is recomputed. entry is the one that the record has, or NULL. */
void reruns_note(store_t *store, int64_t job, const struct record *record,
                 const struct accounting_entry *entry);

/* Marks and indexes all runs of the id. */
void reruns_begin(store_t *store, const char *scheduler, const char *id);

/* Call before such a run's row is removed. */
void reruns_remove(store_t *store, int64_t job);

/* Of int64_t: the rows of the id's runs that may touch the time from start to end, that of the run
 * with the highest number in the identity's cluster, and the row also if it is of this id. */
GArray *reruns_near(store_t *store, const char *scheduler, const struct job_identity *identity,
                    double start, double end, int64_t also);

/* Numbering all runs again for each that arrives out of order would take quadratic time. So this
 * only notes the id, if the run's number is out of step with its start. */
void reruns_check_number(store_t *store, int64_t job);

/* Takes one noted id to which nothing has happened for a moment. Both texts are new strings. */
bool reruns_take_unordered(store_t *store, char **scheduler, char **id);
