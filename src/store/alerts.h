/* What has been reported, and the messages that still have to be delivered. */
#pragma once

#include "store/store.h"

/* The troubles that have been reported and not forgotten: from each one's name to a double, the
 * time at which it was. */
GHashTable *conditions_reported(store_t *store);
void conditions_note(store_t *store, const char *name);
void conditions_forget(store_t *store, const char *name);

typedef struct notification {
    char *id, *body;
    double raised;
    int64_t attempts;
} notification_t;
void notification_clear(struct notification *notification);

/* Each target has a queue of its own. */
void notifications_post(store_t *store, const char *target, const char *id, const char *body);

/* The one that has been due the longest; false if none is. */
bool notifications_next(store_t *store, const char *target, struct notification *notification);
void notifications_put_off(store_t *store, const char *target, const char *id, double seconds);
void notifications_remove(store_t *store, const char *target, const char *id);

/* The run that has this part, or 0. */
int64_t job_of_usage(store_t *store, int64_t node, uint64_t key);
