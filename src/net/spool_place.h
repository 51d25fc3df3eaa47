/* Finds the agent's spool directory, and warns if it is on an unsuitable file system. */
#pragma once

#include "settings/options.h"

/* The directory that holds each host's spool, as a new string. */
char *spool_place(const struct uplink_options *uplink);

/* A warning as a new string, if that directory is on tmpfs or NFS; else NULL. Can block. */
char *spool_place_warning(const struct uplink_options *uplink);
