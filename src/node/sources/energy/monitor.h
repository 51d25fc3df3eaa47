/* Keeps a snapshot's meters and its jobs' energy up to date, without ever blocking the loop. */
#pragma once

#include "model/snapshot.h"
#include "node/jobs/tracker.h"
#include "node/sources/host.h"

struct power_monitor;

/* All arguments must outlive the monitor, but for the tracker's workers, which are freed just
 * before it. *changed is set whenever the snapshot or a job has new values. */
struct power_monitor *power_monitor_new(struct tracker *tracker, struct node *node,
                                        struct snapshot *snapshot, bool *changed, bool warns);
void power_monitor_free(struct power_monitor *monitor);

/* Call it just after the jobs' and the node's counters have been read. */
void power_monitor_sample(struct power_monitor *monitor);

/* Call it when the jobs have been mapped to a new reading of the GPUs. */
void power_monitor_take_gpus(struct power_monitor *monitor);

/* Completes the energy of a job that ends. */
void power_monitor_end(struct power_monitor *monitor, struct tracked_job *job);

/* True while a worker reads meters. */
bool power_monitor_busy(const struct power_monitor *monitor);
