/* Reads the node's GPUs without ever blocking the event loop: picks a back end, keeps it running,
 * and holds the latest reading. */
#pragma once

#include <event2/event.h>

#include "model/gpu.h"
#include "settings/options.h"
#include "util/root.h"
#include "util/workers.h"

/* Below the root of a saved node. Where it exists, it stands in for the driver. */
#define GPU_CAPTURE_FILE "jobgauge/gpus.json"

/* Every program that makes a monitor calls this first in main. If the process was started to be
 * the NVML child, it does that work and never returns. */
void gpu_monitor_serve_if_child(char **argv);

struct gpu_monitor;

/* on_reading is called on the loop, never from within a call below, each time the reading is
 * replaced. The reading before it is freed when on_reading returns. All arguments must outlive
 * the monitor, but for the workers, which are freed just before it. */
struct gpu_monitor *gpu_monitor_new(struct event_base *base, struct workers *workers, root *node,
                                    const struct options *options, void (*on_reading)(void *data),
                                    void *data);
void gpu_monitor_free(struct gpu_monitor *monitor);

/* Starts a reading that covers the time since the last one, unless one is under way. */
void gpu_monitor_request(struct gpu_monitor *monitor);

/* True from a request until its reading has come or its deadline has passed. */
bool gpu_monitor_busy(const struct gpu_monitor *monitor);

/* Never NULL. */
const struct gpu_reading *gpu_monitor_reading(const struct gpu_monitor *monitor);

/* The new text of GPU_CAPTURE_FILE for a reading. */
char *gpu_reading_save(const struct gpu_reading *reading);

/* gpu_release makes every jobgauge process close the driver, and waits until they have. gpu_resume
 * undoes that. */
bool gpu_release(const struct options *options, GError **error);
bool gpu_resume(const struct options *options, GError **error);
