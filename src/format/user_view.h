/* What one user may see of a node. Every format is written from this, so none can show more. */
#pragma once

#include <sys/types.h>

#include "model/snapshot.h"
#include "util/root.h"

/* A snapshot with the user's jobs, the readings of the GPUs that no other user's job is on, and
 * what /proc and /sys tell everybody. The rest is unknown. It is valid until whole changes. */
typedef struct {
    struct snapshot snapshot;
    GPtrArray *job_copies;
} user_view;
user_view *user_view_new(const struct snapshot *whole, const root *node, uid_t uid);
void user_view_free(user_view *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(user_view, user_view_free)
