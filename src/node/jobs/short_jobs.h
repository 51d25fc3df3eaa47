/* Reads a job between samples, at the moments at which its counters are about to be lost: when a
 * process of it exits, when its folder changes, and often while it is young. */
#pragma once

#include <event2/event.h>
#include <glib.h>

struct short_job {
    struct event *timer; /* NULL where nobody keeps records */
    double young_since;  /* steady time */
    GSList *exits;
};

struct tracked_job;
void short_job_attach(struct tracked_job *tracked);
void short_job_detach(struct tracked_job *tracked);

/* Looks at the job once the events at hand are dealt with, and then ever less often. */
void short_job_alert(struct tracked_job *tracked);
