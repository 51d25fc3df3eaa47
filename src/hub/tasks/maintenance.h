/* Does the hub's periodic work: it settles jobs, marks silent nodes, samples the cluster's totals
 * and drops old series. Of several hubs, only the one with the lease does it. */
#pragma once

#include "hub/hub.h"

struct maintenance *maintenance_start(struct hub *hub);
/* None of its store tasks may be waiting. */
void maintenance_free(struct maintenance *maintenance);
