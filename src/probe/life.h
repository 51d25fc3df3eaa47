/* Private to the tracker. */
#pragma once

#include "probe/tracker.h"

/* Reads a running job's counters. A periodic read takes limits and rates, and checks its life. */
void life_read(struct tracked_job *tracked, bool periodic);

/* Call once the job's controllers say in which trees it now has a folder. */
void life_folder_appeared(struct tracked_job *tracked);
void life_folder_vanished(struct tracked_job *tracked);

void life_set_cpus(struct tracked_job *tracked);
