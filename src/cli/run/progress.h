/* What the supervisor tells the sampler, in memory that they share: it must never wait for it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#define OUTSIDER_LIMIT 256

struct progress {
    pid_t supervisor;
    /* Children of the supervisor that are not the command's: those that it had from before its
     * exec, and the witness. */
    pid_t outsiders[OUTSIDER_LIMIT];
    unsigned outsider_count;

    /* Of the processes that the supervisor has waited for, with all that they waited for. */
    atomic_long user_microseconds, system_microseconds, largest_kib;

    atomic_bool started, ended;    /* each is set after the fields that it makes valid */
    double start_time, start, end; /* Unix seconds; the other two by clock_steady */
    int status;                    /* as from wait(2) */
    bool not_executed;
};

static inline bool progress_is_outsider(const struct progress *progress, pid_t pid)
{
    for (unsigned i = 0; i < progress->outsider_count; i++)
        if (progress->outsiders[i] == pid)
            return true;
    return false;
}
