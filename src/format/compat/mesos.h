/* Writes the JSON documents of Apache Mesos, for the jobs of every scheduler. Each function appends
 * one document and a newline. What is unknown is left out, as Mesos does with what is not ready. */
#pragma once

#include "model/snapshot.h"

#define MESOS_CONTENT_TYPE "application/json"

struct tracker;

/* The agent's /metrics/snapshot. */
void export_mesos_agent(const struct snapshot *snapshot, const struct tracker *tracker,
                        double uptime, GString *out);

/* The agent's /monitor/statistics, with each job as an executor. */
void export_mesos_statistics(const struct snapshot *snapshot, const struct tracker *tracker,
                             GString *out);

/* A cluster's sums. A field that is not set counts as 0. */
struct mesos_cluster {
    /* Of the active nodes, each name once, with mem and disk in bytes. Any of cpus, gpus, mem and
     * disk that is not among them is written as 0. */
    const struct resource *resources;
    unsigned resource_count;
    double uptime;
    double nodes_active, nodes_unreachable;
    double frameworks; /* schedulers that have running jobs */
    double tasks_running;
    double tasks_finished, tasks_failed, tasks_killed, tasks_lost; /* counters */
};

/* The master's /metrics/snapshot. Its system/ keys are this machine's. */
void export_mesos_master(const struct mesos_cluster *cluster, GString *out);

/* /version, of the agent and of the master. */
void export_mesos_version(GString *out);

/* Checks the snapshot's timeout parameter, which may be NULL. The message is the body for a 400. */
bool mesos_check_timeout(const char *text, GError **error);
