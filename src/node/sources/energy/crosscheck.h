/* Holds the node's meter against its parts, the CPUs and the GPUs. Firmware often has a meter that
 * is stuck, or that leaves the GPUs out. While it is not believed, the parts stand in for it. */
#pragma once

#include <stdbool.h>

struct crosscheck {
    double node, parts, time;         /* at the end of the last stretch */
    double recent_node, recent_parts; /* their gains, of which the older ones have faded */
    bool believed;                    /* over the last stretch */
    bool reads_low;                   /* it answers, but with less than its parts */
};

struct crosscheck crosscheck_new(void);

/* node and parts are joules since the start, and node is unknown while the meter fails. */

/* True if the meter has only just failed. The stretch had better go on until it answers again. */
bool crosscheck_waits(const struct crosscheck *check, double node, double now);

/* Ends a stretch. Returns what the meter gained in it, or unknown if that is not believed. */
double crosscheck_stretch(struct crosscheck *check, double node, double parts, double now);

/* A job's node energy after a stretch in which its share of the meter was this, or unknown, and its
 * own parts grew as given. It has no node energy until the meter is believed while it runs. */
double crosscheck_job_total(double total, double share, double parts_before, double parts_after);
