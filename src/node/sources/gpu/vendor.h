/* A GPU vendor reads the cards of one driver. The GPU source has the list of them, reads all that
 * are present, and joins their readings. */
#pragma once

#include "node/source.h"

/* What the GPU source keeps for one vendor. */
struct gpu_driver {
    const struct gpu_vendor *vendor;
    struct source_context *context;
    struct gpu_reading *reading; /* the latest, of this vendor's cards only */
    struct gpu_totals *totals;

    struct gpu_monitor *monitor;
    bool wanted, alone;
    struct source_task *task; /* for a vendor that has read */
    void *self;               /* for one that has open */
};

struct gpu_vendor {
    const char *name;         /* in saved readings, and in labels on a node with several vendors */
    const char *log_hint;     /* what to look for in the kernel log if a card is lost */
    int first_minor;          /* of its device files */
    bool numbers_by_position; /* a scheduler's number below first_minor counts cards in PCI order */

    bool (*present)(const struct source_context *context); /* never blocks */
    /* Optional: whether the kernel no longer has a card that is missing from a reading. */
    bool (*has_dropped)(const root *node, const struct gpu *card);

    /* Called on a worker. Unless the vendor is alone on the node, it leaves out a CPU's graphics,
     * which no job is given there. */
    struct gpu_reading *(*read)(const root *node, bool alone);

    /* In place of read, for a vendor that runs its own tasks or processes. Each request must lead
     * to gpu_driver_answer before the last of its reads ends. */
    void *(*open)(struct gpu_driver *driver);
    void (*request)(void *self);
    void (*close)(void *self);
};

extern const struct gpu_vendor nvidia_vendor, amd_vendor;
extern const struct gpu_vendor *const gpu_vendors[GPU_VENDOR_COUNT];

/* The seconds beyond --gpu-deadline that a worker gets to report that its command timed out. */
#define GPU_WORKER_GRACE 1
#define GPU_OVERDUE "reading the GPUs took longer than --gpu-deadline"

/* Returns whether any card of a fresh reading answers. If none does, it notes why in the reading.
 */
bool gpu_driver_check(const struct gpu_driver *driver, struct gpu_reading *reading);

/* Adds what the last reading knew of the cards that are now down or missing. */
void gpu_driver_recall(const struct gpu_driver *driver, struct gpu_reading *reading);

/* Takes the reading as the vendor's latest, and turns its counters into totals. */
void gpu_driver_answer(struct gpu_driver *driver, struct gpu_reading *reading);

/* Starts a round of all vendors ahead of the next sample, unless one is under way. */
void gpu_driver_refresh(const struct gpu_driver *driver);
