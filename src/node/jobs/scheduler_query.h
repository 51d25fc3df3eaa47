/* Asks the scheduler for what a job's processes cannot tell. Every node of a large job wants to ask
 * at the same moment, so a query waits a random time, and one command serves all waiting jobs. */
#pragma once

#include "node/jobs/tracked_job.h"

/* A saved node has this file below its root, named for the scheduler, in place of the command. */
#define ANSWER_CAPTURE_FILE "jobgauge/%s.answer"

/* The scheduler's answer to all the questions, from a saved node or else from its command. For
 * another machine's files it is empty, unless PATH finds the command among them. Blocks. */
GString *scheduler_query_fetch(const struct site *site, const struct scheduler *scheduler,
                               const GPtrArray *questions, GError **error);

void scheduler_query_init(struct tracker *tracker);

/* Schedules a query if the job needs one. */
void scheduler_query_consider(struct tracked_job *tracked);

/* Queries at once for the jobs that have had no query yet. True while a command is running. */
bool scheduler_query_hurry(struct tracker *tracker);
