/* Checks the node's meter against the sum of its parts, the CPUs and the GPUs. Firmware often has a
 * meter that is stuck, or that leaves the GPUs out. While it is not believed, the sum is used. */
#pragma once

#include <stdbool.h>

struct crosscheck {
    double node, parts, time;         /* at the end of the last period */
    double recent_node, recent_parts; /* their gains, with older ones decaying */
    bool believed;                    /* over the last period */
    bool reads_low;                   /* it answers, but with less than its parts */
};

struct crosscheck crosscheck_new(void);

/* node and parts are joules since the start, and node is unknown while the meter fails. */

/* True if the meter has only just failed, so the period should be extended until it answers
 * again. */
bool crosscheck_waits(const struct crosscheck *check, double node, double now);

/* Ends a period. Returns what the meter gained in it, or unknown if that is not believed. */
double crosscheck_stretch(struct crosscheck *check, double node, double parts, double now);

/* Returns a job's new total of node energy after a period. It grows by share, the job's share of
 * the meter, or, if that is unknown, by the gain of the job's CPU and GPU energy. The total is
 * unknown until the meter has been believed while the job runs. */
double crosscheck_job_total(double total, double share, double parts_before, double parts_after);
