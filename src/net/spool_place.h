/* Where the agent's spool lies. */
#pragma once

#include "settings/tables/uplink.h"

/* The folder that holds each host's spool, as a new string. */
char *spool_place(const struct uplink_options *uplink);

/* A new sentence, with the cure, if that folder is on tmpfs or NFS; else NULL. Can block. */
char *spool_place_warning(const struct uplink_options *uplink);
