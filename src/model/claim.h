/* A scheduler's word that a job holds a GPU, in the scheduler's own terms. One GPU has several
 * numbers, which can all differ, so a claim says which one it means. */
#pragma once

#include <stdint.h>

#include "model/job.h"

/* No node has more devices than this, so a longer list is not to be believed. */
#define CLAIM_LIMIT 256

enum claim_naming {
    CLAIM_BY_NAME,     /* GPU-<uuid>, MIG-<uuid> or MIG-GPU-<uuid>/<gi>/<ci> */
    CLAIM_BY_MINOR,    /* N of /dev/nvidiaN */
    CLAIM_BY_INDEX,    /* NVML's */
    CLAIM_BY_POSITION, /* in PCI order, with each MIG instance in its card's place */
};

struct gpu_claim {
    enum claim_naming naming;
    int number;
    int instance;             /* with a minor: the GPU instance, or -1 */
    uint64_t among;           /* with a position: a bit for each minor that counts; 0 for all */
    char name[GPU_TEXT_SIZE]; /* as the scheduler spelled it, for every naming */
    enum gpu_kind kind;
    double part; /* of the device, or unknown where the scheduler states none */
};

struct gpu_claim claim_by_name(const char *name);
struct gpu_claim claim_by_number(enum claim_naming naming, int number);

/* Whether text has the form of a GPU's or MIG instance's name. */
bool claim_is_name(const char *text);

GArray *claims_new(void);

/* Appends the claim unless the list has one for the same device. */
void claims_add(GArray *claims, const struct gpu_claim *claim);
