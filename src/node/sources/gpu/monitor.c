/* The GPU source. It asks every vendor that is present, or else reads a saved node's file. Each
 * answer gets the identities of the cards that did not answer and has its counters turned into
 * totals, and once all have come they are joined into one reading. */
#include <errno.h>

#include "node/sources/gpu/device.h"
#include "node/sources/gpu/encoding.h"
#include "node/sources/gpu/identity.h"
#include "node/sources/gpu/nvidia/release.h"
#include "node/sources/gpu/totals.h"
#include "node/sources/gpu/vendor.h"
#include "util/clock.h"
#include "util/log.h"

#define SAVED_BACKEND "capture"

/* On a node with several vendors, the first one's cards keep their plain labels. */
const struct gpu_vendor *const gpu_vendors[GPU_VENDOR_COUNT] = {
    [GPU_NVIDIA] = &nvidia_vendor,
    [GPU_AMD] = &amd_vendor,
};

enum { SAVED_NODE = GPU_VENDOR_COUNT, DRIVER_COUNT };

struct gpu_monitor {
    struct source_context *context;
    struct gpu_driver drivers[DRIVER_COUNT];
    struct gpu_reading *reading;
    struct gpu_reading *previous; /* jobs point into it until they are mapped again */
};

bool gpu_driver_check(const struct gpu_driver *driver, struct gpu_reading *reading)
{
    unsigned cards = gpu_count_cards(reading, NULL);
    if (cards > gpu_count_cards(reading, gpu_is_down))
        return true;
    if (cards == 0) {
        reading->presence = GPUS_NONE;
    } else {
        g_free(reading->problem);
        reading->problem =
            g_strdup_printf("no GPU answers; see the kernel log for %s", driver->vendor->log_hint);
    }
    return false;
}

void gpu_driver_recall(const struct gpu_driver *driver, struct gpu_reading *reading)
{
    gpu_recall_down(reading, driver->reading);
    gpu_recall_missing(reading, driver->reading, driver->context->root);
}

static void replace_reading(struct gpu_driver *driver, struct gpu_reading *reading)
{
    gpu_reading_free(driver->reading);
    driver->reading = reading;
}

void gpu_driver_answer(struct gpu_driver *driver, struct gpu_reading *reading)
{
    if (reading->gpus->len > 0)
        reading->presence = GPUS_LISTED;
    gpu_totals_apply(driver->totals, reading, clock_steady());
    replace_reading(driver, reading);
}

static void complete(struct gpu_driver *driver, struct gpu_reading *reading)
{
    gpu_driver_recall(driver, reading);
    gpu_driver_answer(driver, reading);
}

static struct gpu_reading *read_saved_node(const root *node, bool alone G_GNUC_UNUSED)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = root_read_bytes(node, GPU_CAPTURE_FILE);
    int reason = errno;
    struct gpu_reading *reading = text ? gpu_reading_decode(text->str, text->len, &error) : NULL;
    if (reading) {
        gpu_set_text(reading->backend, SAVED_BACKEND);
        return reading;
    }
    g_autofree char *problem =
        g_strdup_printf("cannot read %s/" GPU_CAPTURE_FILE ": %s", node->path,
                        error ? error->message : g_strerror(reason));
    return gpu_reading_failed(problem);
}

static const struct gpu_vendor saved_node = { .read = read_saved_node };

struct read {
    const struct gpu_vendor *vendor;
    bool alone;
    struct gpu_reading *reading;
};

static void read_run(void *data, const root *node)
{
    struct read *read = data;
    read->reading = read->vendor->read(node, read->alone);
}

static void read_done(void *owner, void *data)
{
    struct gpu_driver *driver = owner;
    struct gpu_reading *reading = g_steal_pointer(&((struct read *)data)->reading);
    if (driver->task->overdue) {
        gpu_reading_free(reading);
    } else if (g_str_equal(reading->backend, SAVED_BACKEND)) {
        replace_reading(driver, reading); /* it was completed before it was saved */
    } else {
        if (!reading->problem)
            gpu_driver_check(driver, reading);
        complete(driver, reading);
    }
}

static void read_overdue(void *driver, void *data G_GNUC_UNUSED)
{
    complete(driver, gpu_reading_failed(GPU_OVERDUE));
}

static void read_free(void *read)
{
    gpu_reading_free(((struct read *)read)->reading);
    g_free(read);
}

static void request(struct gpu_driver *driver)
{
    const struct options *options = driver->context->options;
    if (!driver->task) {
        driver->vendor->request(driver->self);
    } else if (driver->vendor != &saved_node && gpu_is_released(options)) {
        complete(driver, gpu_reading_released(options, driver->reading));
    } else if (driver->task->running) {
        read_overdue(driver, NULL);
    } else {
        ((struct read *)driver->task->data)->alone = driver->alone;
        source_task_start(driver->task, options->gpu_deadline + GPU_WORKER_GRACE);
    }
}

/* Returns how many drivers are to be read. One that has had cards stays, so that they show as
 * lost. */
static unsigned choose_drivers(struct gpu_monitor *self)
{
    const struct source_context *context = self->context;
    bool saved = !context->root->live && !context->options->nvidia_smi &&
                 root_exists(context->root, GPU_CAPTURE_FILE);
    unsigned count = self->drivers[SAVED_NODE].wanted = saved;
    for (int v = 0; v < GPU_VENDOR_COUNT; v++) {
        struct gpu_driver *driver = &self->drivers[v];
        driver->wanted =
            !saved && (driver->reading->gpus->len > 0 || driver->vendor->present(context));
        count += driver->wanted;
    }
    /* NVML can work where the kernel module's files are hidden, as in a container. */
    self->drivers[GPU_NVIDIA].wanted |= count == 0;
    return MAX(count, 1);
}

static void gpu_sample(void *data)
{
    struct gpu_monitor *self = data;
    bool alone = choose_drivers(self) == 1;
    for (struct gpu_driver *driver = self->drivers; driver < self->drivers + DRIVER_COUNT;
         driver++) {
        /* A CPU's graphics that is left out from now on must not be recalled as a lost card. */
        if (driver->task && driver->alone && !alone)
            replace_reading(driver, gpu_reading_new());
        driver->alone = alone;
        if (driver->wanted)
            request(driver);
    }
}

void gpu_driver_refresh(const struct gpu_driver *driver)
{
    if (source_is_in_round(driver->context))
        return;
    source_read_begins(driver->context);
    gpu_sample(driver->monitor);
    source_read_ends(driver->context);
}

static void join(struct gpu_reading *whole, const struct gpu_driver *driver)
{
    const struct gpu_reading *own = driver->reading;
    bool is_first = whole->gpus->len == 0;
    for (unsigned i = 0; i < own->gpus->len; i++) {
        const struct gpu *gpu = own->gpus->pdata[i];
        struct gpu *copy = gpu_copy(gpu);
        if (!is_first) {
            g_autofree char *label = g_strconcat(driver->vendor->name, "-", gpu->label, NULL);
            gpu_set_text(copy->label, label);
        }
        g_ptr_array_add(whole->gpus, copy);
    }
    if (is_first && (own->gpus->len > 0 || !*whole->backend)) {
        gpu_set_text(whole->backend, own->backend);
        gpu_set_text(whole->driver, own->driver);
    } else if (own->gpus->len > 0 && *own->backend) {
        g_strlcat(whole->backend, *whole->backend ? "+" : "", sizeof whole->backend);
        g_strlcat(whole->backend, own->backend, sizeof whole->backend);
    }
    if (whole->presence == GPUS_NONE || own->presence == GPUS_LISTED)
        whole->presence = own->presence;
    whole->problem = whole->problem ?: g_strdup(own->problem);
    whole->released |= own->released;
}

static void warn_of_problems(const struct gpu_reading *reading)
{
    for (unsigned i = 0; *reading->backend && i < reading->gpus->len; i++) {
        const struct gpu *gpu = reading->gpus->pdata[i];
        g_autofree char *key = g_strconcat("gpu ", gpu->label, NULL);
        if (!gpu_is_down(gpu))
            log_recovered(key);
        else if (!gpu_is_instance(gpu))
            log_once(key, "GPU %s (%s) is lost or hung; see the kernel log for %s", gpu->label,
                     *gpu->uuid ? gpu->uuid : "UUID unknown", gpu_vendors[gpu->vendor]->log_hint);
    }
    if (!reading->problem || reading->released || reading->presence == GPUS_NONE)
        log_recovered("gpus");
    else
        log_once("gpus", "%s", reading->problem);
}

static void gpu_publish(void *data)
{
    struct gpu_monitor *self = data;
    gpu_reading_free(self->previous);
    self->previous = self->reading;
    self->context->snapshot->gpus = self->reading = gpu_reading_new();
    self->reading->presence = GPUS_NONE;
    for (int d = 0; d < DRIVER_COUNT; d++)
        if (self->drivers[d].wanted)
            join(self->reading, &self->drivers[d]);
    if (!g_str_equal(self->reading->backend, SAVED_BACKEND))
        warn_of_problems(self->reading);
}

static void *gpu_open(struct source_context *context)
{
    static const struct source_task_type type = { read_run, read_done, read_overdue, read_free };
    struct gpu_monitor *self = g_new0(struct gpu_monitor, 1);
    self->context = context;
    context->snapshot->gpus = self->reading = gpu_reading_new();
    for (int d = 0; d < DRIVER_COUNT; d++) {
        struct gpu_driver *driver = &self->drivers[d];
        *driver = (struct gpu_driver){ d == SAVED_NODE ? &saved_node : gpu_vendors[d], context,
                                       gpu_reading_new(), gpu_totals_new(), .monitor = self };
        if (driver->vendor->open) {
            driver->self = driver->vendor->open(driver);
        } else {
            struct read *read = g_new0(struct read, 1);
            read->vendor = driver->vendor;
            driver->task = source_task_new(context, &type, driver, read);
        }
    }
    return self;
}

static void gpu_close(void *data)
{
    struct gpu_monitor *self = data;
    for (struct gpu_driver *driver = self->drivers; driver < self->drivers + DRIVER_COUNT;
         driver++) {
        if (driver->self)
            driver->vendor->close(driver->self);
        source_task_free(driver->task);
        gpu_totals_free(driver->totals);
        gpu_reading_free(driver->reading);
    }
    gpu_reading_free(self->reading);
    gpu_reading_free(self->previous);
    g_free(self);
}

const struct source gpu_source = {
    SOURCE_GPUS, .open = gpu_open, .sample = gpu_sample, .publish = gpu_publish, .close = gpu_close,
};
