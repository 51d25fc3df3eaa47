/* A node's GPUs as the driver reports them. Nothing here knows about jobs. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "model/catalogue.h"
#include "model/item.h"

struct gpu_process {
    int pid;
    bool graphics_only, mps_client;
    bool unconfirmed; /* parsed from nvidia-smi's text, which a process name can forge */
    double memory_bytes;
    double utilization; /* over the interval; 0 only where the driver would have reported use */
};

/* A subdivision of a MIG instance that a job can be given by name. Most instances have just one. */
struct gpu_compute_instance {
    int id;
    char uuid[GPU_TEXT_SIZE]; /* "MIG-...", or empty if not known */
    double part;              /* the fraction of its MIG instance, 0 to 1 */
};

/* Each has a struct gpu_vendor that reads it. */
enum gpu_vendor_id { GPU_NVIDIA, GPU_AMD, GPU_VENDOR_COUNT };

/* A card, or an instance: one GPU instance of a card in MIG mode, or one partition of an AMD card.
 * Texts are clean UTF-8, empty if unknown, and numbers are -1 if unknown. No two devices of a
 * reading have the same label. */
struct gpu {
    char uuid[GPU_TEXT_SIZE];      /* an instance's own if known, else its card's */
    char card_uuid[GPU_TEXT_SIZE]; /* the same as uuid for a card */
    char label[24];                /* the index; "2.5" for an instance; "amd-2" beside NVIDIA's */
    char model[GPU_TEXT_SIZE];     /* the card's */
    char pci[32];                  /* as in sysfs: 0000:81:00.0 */
    char profile[32];              /* an instance's, such as "3g.40gb" */
    int index, minor;              /* the card's; each vendor counts its own */
    int instance;                  /* the GPU instance id; -1 for a card */
    bool mig_enabled;              /* on a card whose work runs in instances */
    enum gpu_vendor_id vendor;     /* on AMD's the minor is N of its own /dev/dri/renderDN */
    double fraction;               /* of the card's compute slices; 1 for a card */
    double values[GPU_METRIC_COUNT];
    GArray *compute_instances; /* of struct gpu_compute_instance; empty for a card */
    /* Of struct gpu_process, each pid once; NULL if they cannot be listed. A MIG instance's
     * processes stand under the instance, not the card. */
    GArray *processes;
};

enum gpu_presence {
    GPUS_UNKNOWN, /* not read yet, or a driver is there and gave no list */
    GPUS_NONE,    /* no sign of a GPU on this node */
    GPUS_LISTED,
};

struct gpu_reading {
    enum gpu_presence presence;
    GPtrArray *gpus;  /* of struct gpu, by vendor and index; instances follow their card */
    char backend[24]; /* "nvml", "nvidia-smi+amdgpu", "capture"; empty if none works */
    char driver[GPU_TEXT_SIZE];
    char *problem; /* why there is no back end or no value, and how to fix that; or NULL */
    bool released;
};

/* A card with nothing known. */
struct gpu *gpu_new(void);
void gpu_free(struct gpu *gpu);

static inline bool gpu_is_instance(const struct gpu *gpu)
{
    return gpu->instance >= 0;
}

static inline bool gpu_is_mig_slice(const struct gpu *gpu)
{
    return gpu_is_instance(gpu) && gpu->vendor == GPU_NVIDIA;
}

static inline bool gpu_on_same_card(const struct gpu *a, const struct gpu *b)
{
    return a->vendor == b->vendor && a->index == b->index;
}

/* How many cards pass the test, which may be NULL. */
unsigned gpu_count_cards(const struct gpu_reading *reading, bool (*test)(const struct gpu *));

/* Gives an item of a list of GPUs its labels, all but the first. */
void gpu_label_item(const struct gpu *gpu, const struct items *list, struct item *item);

/* How many devices jobs can be given: whole cards and instances. */
unsigned gpu_count_devices(const struct gpu_reading *reading);

struct gpu_reading *gpu_reading_new(void);
void gpu_reading_free(struct gpu_reading *reading);

/* A size of MIG slice that exists in the cluster. */
struct mig_profile {
    char model[GPU_TEXT_SIZE], name[32]; /* of its card; "1g.10gb" */
    double memory_bytes, fraction;       /* the fraction of the card's compute units */
};
