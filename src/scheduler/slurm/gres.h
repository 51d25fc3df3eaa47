/* Reads the node's GRES settings to tell which GPU Slurm means by a number, and how it is
 * shared. */
#pragma once

#include "model/claim.h"
#include "scheduler/site.h"

typedef struct gres gres;

gres *gres_load(const struct site *site, const char *node);
void gres_free(gres *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gres, gres_free)

/* The device at this place in Slurm's list for the node. */
struct gpu_claim gres_claim(const gres *self, unsigned position);

/* What the type in an item such as "gpu:1g.10gb:2" tells of its devices. */
enum claim_shape gres_shape(const gres *self, const char *text);

/* The claim_minor_bit of each device that Slurm hands out, or 0 if the settings list none. */
uint64_t gres_minors(const gres *self);

/* Whether the settings say what the node has. */
bool gres_is_known(const gres *self);

/* How many shards or MPS units that device has, or unknown. */
double gres_units(const gres *self, enum gpu_kind kind, unsigned position);

/* Whether the settings give the node any shards or MPS units. */
bool gres_offers(const gres *self, enum gpu_kind kind);
