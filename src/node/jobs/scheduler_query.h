/* Asks the scheduler for what a job's processes cannot tell. Every node of a large job wants to ask
 * at the same moment, so a question waits a random while, and one command serves all that wait. */
#pragma once

#include "node/jobs/tracker.h"

/* Below the root of a saved node, with the manager's name: it stands in for the command. */
#define ANSWER_CAPTURE_FILE "jobgauge/%s.answer"

/* The manager's answer to all the questions, from a saved node or else from its command. For
 * another machine's files it is empty, unless PATH finds the command among them. Blocks. */
GString *scheduler_query_fetch(const struct site *site, const struct scheduler *scheduler,
                               const GPtrArray *questions, GError **error);

void scheduler_query_init(struct tracker *tracker);
void scheduler_query_attach(struct tracked_job *tracked);

/* Plans a question if the job needs one. */
void scheduler_query_consider(struct tracked_job *tracked);

/* Asks at once for jobs that have not been asked after. True while a command is running. */
bool scheduler_query_hurry(struct tracker *tracker);
