/* Decides which GPUs each job holds. Its claims are a first guess, which observed use corrects. */
#pragma once

#include "node/sources/gpu/numbering.h"

/* A new array with, for each holder, a GArray of struct holding. */
GPtrArray *holdings_decide(const struct gpu_reading *reading, struct gpu_holder *holders,
                           unsigned count);

/* The fraction of its device that is held, or unknown where the holders divide it among them. */
double holding_fraction(const struct holding *holding, const struct gpu_rules *rules);
