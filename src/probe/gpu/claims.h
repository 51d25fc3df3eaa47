/* Finds the device that a scheduler's claim means. */
#pragma once

#include "model/claim.h"

/* The card or MIG instance, or NULL if there is none or more than one. *part becomes how much of
 * it the claim covers: less than 1 for one of several compute instances. */
const struct gpu *claim_resolve(const struct gpu_claim *claim, const struct gpu_reading *reading,
                                double *part);
