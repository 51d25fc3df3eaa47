/* Turns the driver's counters, which restart or are missing, into totals that never fall. */
#pragma once

#include "model/gpu.h"

struct gpu_ledger;
struct gpu_ledger *gpu_ledger_new(void);
void gpu_ledger_free(struct gpu_ledger *ledger);

/* Replaces each card's energy and Xid count with its total, and gives each MIG instance its part
 * of the energy. now is in seconds on a steady clock. */
void gpu_ledger_apply(struct gpu_ledger *ledger, struct gpu_reading *reading, double now);

/* The Xid counts of the readings to come start from 0 again. */
void gpu_ledger_restart_xids(struct gpu_ledger *ledger);
