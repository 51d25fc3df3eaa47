/* The facts about the node and the settings that a scheduler's hooks may use. Only what is
 * learned changes. They are reference-counted, since a worker can outlive whoever started it. */
#pragma once

#include "scheduler/declared.h"
#include "settings/options.h"
#include "util/root.h"

enum gpu_numbering { NUMBERING_AUTO, NUMBERING_MINOR, NUMBERING_INDEX };

/* What a scheduler's ask hook keeps from one query to the next. Workers use atomic operations. */
struct site_learned {
    int cluster_is_large;  /* too large to list all jobs */
    const char *node_name; /* the scheduler's name for this host, interned; or NULL */
};

struct site {
    root *root;
    char *hostname;
    char *slurm_conf;
    enum gpu_numbering numbering;
    double deadline; /* for a scheduler's command */
    struct declared_resources resources;
    bool ceems, dcgm; /* --compat */
    GStrv jobs_under; /* as paths below a mount; never NULL */
    struct site_learned *learned;
    int references;
};

struct site *site_new(const struct options *options, GError **error);
struct site *site_ref(struct site *self);
void site_unref(struct site *self);
