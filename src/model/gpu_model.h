/* The names of GPU models. A driver says "NVIDIA A100-SXM4-80GB", and a scheduler has whatever type
 * the site has chosen, such as "a100" or "nvidia_a100_3g.40gb". */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The model of GPUs that a job held, when neither the driver nor the scheduler has named it. */
#define GPU_MODEL_UNKNOWN "model not known"

/* The fraction of a card that a GPU of this type is: "a100_3g.20gb" has 3 of 7 slices. It is 1 for
 * NULL, and for a type that names no MIG profile. */
double gpu_type_fraction(const char *type);

/* The type without its MIG profile, as a new string, which may be empty. */
char *gpu_type_card(const char *type);

/* A key that is equal for names that differ only in case, punctuation and the maker's name. */
char *gpu_model_key(const char *name);

/* Whether a type can be short for a driver's name: "a100_80g" for the one above, but not "a10". */
bool gpu_type_fits(const char *type, const char *model);
