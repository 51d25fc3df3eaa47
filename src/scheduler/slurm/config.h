/* Reads slurm.conf, gres.conf and cgroup.conf. */
#pragma once

#include "scheduler/site.h"

/* Each line of the named file and of those that it includes, as a GStrv of KEY=VALUE with the keys
 * in lower case. Only lines that hold the word wanted, in any case, are kept. NULL if the file is
 * not found. */
GPtrArray *slurm_config_read(const struct site *site, const char *file, const char *wanted);

/* Whether the line has no NodeName, or one that includes node. */
bool slurm_config_applies(GStrv line, const char *node);

/* Whether slurm.conf has a line for a node of this name. */
bool slurm_config_has_node(const struct site *site, const char *node);

/* ClusterName as a new string, or NULL. */
char *slurm_config_cluster(const struct site *site);

/* Whether a job can open only the devices that it was given. */
bool slurm_config_constrains_devices(const struct site *site);

void slurm_config_save(const struct site *site,
                       void (*save)(const char *path, const char *text, void *data), void *data);

/* The last value of a key, which is given in lower case, as a new string; or NULL. */
char *slurm_config_value(const struct site *site, const char *file, const char *key);
