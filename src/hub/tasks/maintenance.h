/* What the hub does unasked: it settles jobs, marks silent nodes, samples the cluster's sums and
 * drops old series. Of several hubs, one does. */
#pragma once

#include "hub/hub.h"

struct maintenance *maintenance_start(struct hub *hub);
/* None of its chores may be waiting. */
void maintenance_free(struct maintenance *maintenance);
