/* What a manager may know of the node and the settings. It never changes, and is counted by
 * reference, since a worker can outlive whoever started it. */
#pragma once

#include "scheduler/declared.h"
#include "settings/options.h"
#include "util/root.h"

enum gpu_numbering { NUMBERING_AUTO, NUMBERING_MINOR, NUMBERING_INDEX };

struct site {
    root *root;
    char *hostname;
    char *slurm_conf;
    enum gpu_numbering numbering;
    double deadline; /* for a scheduler's command */
    struct declared_resources resources;
    bool ceems, dcgm; /* --compat */
    int references;
};

struct site *site_new(const struct options *options, GError **error);
struct site *site_ref(struct site *self);
void site_unref(struct site *self);
