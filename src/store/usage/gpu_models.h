/* Matches the GPU models that drivers report with the scheduler's GPU types. Sums keep each name as
 * it came, and the names of one model are joined when they are read. So it does not matter whether
 * history was imported before the first agent ran. */
#pragma once

#include "model/record/record.h"
#include "store/store.h"

/* type is the scheduler's name for the record's GPUs, or NULL. */
void gpu_models_note(store_t *store, const struct record *record, const char *type);

typedef GPtrArray gpu_models;
gpu_models *gpu_models_load(store_t *store);

/* The driver's name for a type that can mean only one model, and else the type without its MIG
 * profile. Returns a new string. */
char *gpu_models_name(const gpu_models *models, const char *name);
