/* Fills a struct gpu from what a driver says, which is never taken on trust. */
#pragma once

#include "model/gpu.h"

#define GPU_CARD_LIMIT 64
#define GPU_MIG_DEVICE_LIMIT 64 /* on one card */
#define GPU_PROCESS_LIMIT 1024  /* on one device */

typedef struct gpu_reading gpu_reading;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gpu_reading, gpu_reading_free)

/* An empty array that owns its devices. */
GPtrArray *gpu_list_new(void);

struct gpu *gpu_card_new(int index);

/* A copy that has no processes, and no value but up. */
struct gpu *gpu_identity(const struct gpu *gpu, double up);

/* A copy that shares the lists of compute instances and processes. */
struct gpu *gpu_copy(const struct gpu *gpu);

/* A reading without cards, for this reason, which may be NULL. */
struct gpu_reading *gpu_reading_failed(const char *problem);

static inline bool gpu_is_down(const struct gpu *gpu)
{
    return gpu->values[GPU_UP] == 0;
}

/* Sets the index, and the label that follows from it. */
void gpu_set_index(struct gpu *gpu, int index);

/* Sets a value, or makes it unknown if no GPU could have it. */
void gpu_set(struct gpu *gpu, enum gpu_metric metric, double value);

/* NULL counts as empty. */
void gpu_copy_text(char *field, size_t size, const char *text);
#define gpu_set_text(field, text) gpu_copy_text(field, sizeof(field), text)

/* Both leave the field alone if the text is not of that kind. */
void gpu_set_uuid(struct gpu *card, const char *text);
void gpu_set_pci(struct gpu *card, const char *text);

/* A whole number from 0 to INT_MAX, or else -1. */
int gpu_number(double value);

void gpu_begin_processes(struct gpu *gpu);
struct gpu_process *gpu_find_process(const struct gpu *gpu, int pid);

/* Merges by pid. Past the limit the whole list becomes unknown, since a partial one would
 * mislead. */
void gpu_add_process(struct gpu *gpu, struct gpu_process process);
