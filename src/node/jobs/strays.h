/* Looks for a scheduler's jobs that run in no cgroup that we follow, and so go unmeasured. */
#pragma once

#include "node/jobs/tracked_job.h"

struct stray {
    const struct scheduler *scheduler;
    bool own_cgroup; /* its cgroup is named after it, so only the layout is unknown */
    char *message;   /* names the job, its cgroup and the fix */
};

typedef struct strays {
    const struct tracker *tracker;
    bool warns;
    /* Of struct stray. Only the first of each scheduler and kind is kept, so the list stays
     * small. */
    GArray *found;
    bool looking;
    double next_look;
} strays;

strays strays_new(const struct tracker *tracker, bool warns);

/* The loop must not run again after this. */
void strays_clear(strays *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(strays, strays_clear)

/* Starts a search on a worker, if one is due. Call it just after a periodic sample. */
void strays_look(strays *self);

/* Searches once, and runs the loop until the search is over or has taken too long. */
void strays_look_now(strays *self);
