/* Finds the device that a scheduler's claim means. */
#pragma once

#include "model/claim.h"

/* The card or instance that the claim's name means, or its number under this naming; NULL if there
 * is none or more than one. *part becomes the fraction of it that the claim covers: less than 1 for
 * one of several compute instances. */
const struct gpu *claim_resolve(const struct gpu_claim *claim, enum claim_naming naming,
                                const struct gpu_reading *reading, double *part);

/* The vendor whose cards a numbered claim means, or counts first. */
enum gpu_vendor_id claim_vendor(const struct gpu_claim *claim, const struct gpu_reading *reading);
