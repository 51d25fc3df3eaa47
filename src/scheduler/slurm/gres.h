/* Which GPU Slurm means by a number, and how it is divided, from the node's settings. */
#pragma once

#include "model/claim.h"
#include "scheduler/site.h"

typedef struct gres gres;

gres *gres_load(const struct site *site, const char *node);
void gres_free(gres *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gres, gres_free)

/* The device at this place in Slurm's list for the node. */
struct gpu_claim gres_claim(const gres *self, unsigned position);

/* How many shards or MPS units that device has, or unknown. */
double gres_units(const gres *self, enum gpu_kind kind, unsigned position);

/* Whether the settings give the node any shards or MPS units. */
bool gres_offers(const gres *self, enum gpu_kind kind);
