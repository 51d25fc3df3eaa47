/* Decides what each job holds: its claims are a guess, and what the node shows corrects them. */
#pragma once

#include "node/sources/gpu/numbering.h"

/* A new array with, for each holder, a GArray of struct holding. */
GPtrArray *holdings_decide(const struct gpu_reading *reading, struct gpu_holder *holders,
                           unsigned count);

/* The part of its device, or unknown where the holders divide the device among them. */
double holding_fraction(const struct holding *holding, const struct gpu_rules *rules);
