/* A queue that shares a few places, such as the readers, between callers. For one thread.
 *
 * A caller gets another place only while it has fewer than are free, so a busy one has half of them
 * and leaves room for the next. Callers that cannot be verified are grouped by their origin, which
 * never gets the last free place on top of another, whatever names it makes up. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct caller {
    const char *origin; /* what the hub knows: a user, or an address */
    const char *name;   /* who the origin says that it acts for; may be NULL */
};

/* The first member of a task that is in the queue or has a place. */
struct ticket {
    GList link;
    struct party *origin, *caller;
    bool has_place;
};

/* A caller may have `limit` tickets, and an origin four times as many. */
struct shares *shares_new(unsigned places, unsigned limit);
/* Every ticket must have left. */
void shares_free(struct shares *shares);

/* False past a limit. */
bool shares_join(struct shares *shares, struct ticket *ticket, struct caller caller);

/* Gives a place to the task whose turn it is, and returns it; NULL if none may start. */
void *shares_next(struct shares *shares);

/* Takes a ticket's place away, and puts it at the head of the queue. */
void shares_put_back(struct shares *shares, struct ticket *ticket);

/* For a ticket with or without a place. */
void shares_leave(struct shares *shares, struct ticket *ticket);

/* The tasks that have no place, oldest first. */
GList *shares_waiting(const struct shares *shares);
