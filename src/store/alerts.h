/* What has been reported, and the messages that still have to be delivered. */
#pragma once

#include "store/store.h"

/* The troubles that have been reported and not forgotten: from each one's name to a double, the
 * time at which it was. */
GHashTable *troubles_reported(store_t *store);
void troubles_note(store_t *store, const char *name);
void troubles_forget(store_t *store, const char *name);

typedef struct letter {
    char *id, *body;
    double raised;
    int64_t attempts;
} letter_t;
void letter_clear(struct letter *letter);

/* Each target has a queue of its own. */
void letters_post(store_t *store, const char *target, const char *id, const char *body);

/* The one that has been due the longest; false if none is. */
bool letters_next(store_t *store, const char *target, struct letter *letter);
void letters_put_off(store_t *store, const char *target, const char *id, double seconds);
void letters_remove(store_t *store, const char *target, const char *id);

/* The run that has this part, or 0. */
int64_t job_of_part(store_t *store, int64_t node, uint64_t key);
