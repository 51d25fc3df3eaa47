/* The facts about the node and the settings that a scheduler's hooks may use. They never change,
 * and are reference-counted, since a worker can outlive whoever started it. */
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
