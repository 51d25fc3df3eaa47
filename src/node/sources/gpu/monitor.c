/* A request goes to one back end: a saved file, nvidia-smi, NVML or AMD's files. Its answer, or its
 * failure, then gets the identities of the cards that did not answer, has its counters turned into
 * totals (totals.h), and is published. */
#include "node/sources/gpu/monitor.h"

#include <errno.h>

#include "node/sources/gpu/amd/amd.h"
#include "node/sources/gpu/device.h"
#include "node/sources/gpu/encoding.h"
#include "node/sources/gpu/identity.h"
#include "node/sources/gpu/nvidia/nvml/client.h"
#include "node/sources/gpu/nvidia/release.h"
#include "node/sources/gpu/nvidia/smi/command.h"
#include "node/sources/gpu/totals.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/number.h"

#define FIRST_PAUSE 0.25
#define LONGEST_PAUSE 60
/* A missing library is unlikely to appear soon, and a driver that loads ends the pause anyway. */
#define PAUSE_WITHOUT_LIBRARY 600
#define RELEASE_CHECK_SECONDS 0.5
/* The seconds that a worker gets to read the module's files, or to report that its command timed
 * out. */
#define WORKER_GRACE 1
#define WARNING_KEY "gpus"

enum source { FROM_CAPTURE, FROM_SMI, FROM_AMD, FROM_MODULE, SOURCE_COUNT };

struct gpu_monitor {
    struct workers *workers;
    root *node;
    const struct options *options;
    void (*on_reading)(void *data);
    void *data;

    struct event *start, *deadline, *release_check;
    struct nvml_client *nvml;
    char *fallback; /* the nvidia-smi that works where NVML does not */
    struct gpu_totals *totals;
    struct gpu_reading *reading;
    bool busy;

    struct task *awaited;
    bool running[SOURCE_COUNT];  /* so that stuck workers do not pile up */
    struct gpu_reading *unnamed; /* an answer that waits for the module's list of cards */

    struct {
        char *problem;
        bool no_gpus; /* nothing is wrong: this node just has none */
        bool driver_was_loaded;
        double pause, retry_time;
    } failure;
};

struct task {
    struct gpu_monitor *monitor;
    enum source source;
    root *node;
    char *program, *release_file;
    double deadline;
    struct gpu_reading *reading;
    GError *error;
};

static void submit(struct gpu_monitor *monitor, enum source source);

static void publish(struct gpu_monitor *monitor, struct gpu_reading *reading)
{
    G_GNUC_UNUSED g_autoptr(gpu_reading) before = monitor->reading;
    monitor->reading = reading;
    monitor->busy = false;
    monitor->on_reading(monitor->data);
}

static unsigned count_cards(const struct gpu_reading *reading, bool (*test)(const struct gpu *))
{
    unsigned count = 0;
    for (unsigned i = 0; i < reading->gpus->len; i++)
        count +=
            !gpu_is_instance(reading->gpus->pdata[i]) && (!test || test(reading->gpus->pdata[i]));
    return count;
}

static bool is_down(const struct gpu *gpu)
{
    return gpu->values[GPU_UP] == 0;
}

static bool needs_name(const struct gpu *gpu)
{
    return is_down(gpu) && !*gpu->uuid;
}

static void warn_of_cards(const struct gpu_reading *reading)
{
    for (unsigned i = 0; i < reading->gpus->len; i++) {
        const struct gpu *gpu = reading->gpus->pdata[i];
        g_autofree char *key = g_strconcat("gpu ", gpu->label, NULL);
        if (!is_down(gpu))
            log_recovered(key);
        else if (!gpu_is_instance(gpu))
            log_once(key, "GPU %s (%s) is lost or hung; see the kernel log%s", gpu->label,
                     *gpu->uuid ? gpu->uuid : "UUID unknown", gpu->amd ? "" : " for an Xid error");
    }
}

static void finish(struct gpu_monitor *monitor, struct gpu_reading *reading)
{
    if (reading->gpus->len > 0)
        reading->presence = GPUS_LISTED;
    if (*reading->backend)
        warn_of_cards(reading);
    if (!reading->problem || reading->released || reading->presence == GPUS_NONE)
        log_recovered(WARNING_KEY);
    else
        log_once(WARNING_KEY, "%s", reading->problem);
    gpu_totals_apply(monitor->totals, reading, clock_steady());
    if (!nvml_client_has_child(monitor->nvml))
        gpu_totals_restart_xids(monitor->totals);
    publish(monitor, reading);
}

static double up_unless_released(const struct gpu_reading *reading)
{
    return reading->released ? UNKNOWN : 0;
}

static void take_module_cards(struct gpu_monitor *monitor, const struct gpu_reading *cards)
{
    struct gpu_reading *reading = g_steal_pointer(&monitor->unnamed);
    if (cards && reading->gpus->len == 0)
        gpu_recall_missing(reading, cards, monitor->node, up_unless_released(reading));
    else if (cards && count_cards(reading, NULL) == cards->gpus->len) /* else indices differ */
        gpu_recall_down(reading, cards);
    finish(monitor, reading);
}

static void complete(struct gpu_monitor *monitor, struct gpu_reading *reading)
{
    gpu_recall_down(reading, monitor->reading);
    gpu_recall_missing(reading, monitor->reading, monitor->node, up_unless_released(reading));
    if ((reading->gpus->len == 0 || count_cards(reading, needs_name) > 0) &&
        gpu_driver_is_loaded(monitor->node)) {
        monitor->unnamed = reading;
        submit(monitor, FROM_MODULE);
    } else {
        finish(monitor, reading);
    }
}

static void back_off(struct gpu_monitor *monitor, const char *problem, bool no_gpus)
{
    nvml_client_stop(monitor->nvml);
    g_clear_pointer(&monitor->fallback, g_free);
    g_free(monitor->failure.problem);
    monitor->failure.problem = g_strdup(problem);
    monitor->failure.no_gpus = no_gpus;
    monitor->failure.pause = CLAMP(monitor->failure.pause * 2, FIRST_PAUSE, LONGEST_PAUSE);
    monitor->failure.retry_time = clock_steady() + monitor->failure.pause;
}

static void report_failure(struct gpu_monitor *monitor)
{
    struct gpu_reading *reading = gpu_reading_new();
    reading->problem = g_strdup(monitor->failure.problem);
    reading->presence = monitor->failure.no_gpus ? GPUS_NONE : GPUS_UNKNOWN;
    complete(monitor, reading);
}

static void take_failure(struct gpu_monitor *monitor, const char *problem)
{
    back_off(monitor, problem, false);
    report_failure(monitor);
}

static void take_answer(struct gpu_monitor *monitor, struct gpu_reading *reading)
{
    unsigned cards = count_cards(reading, NULL);
    if (cards == 0) {
        reading->presence = GPUS_NONE;
        back_off(monitor, NULL, true);
    } else if (cards == count_cards(reading, is_down)) {
        /* Restart the NVML child only when every card is down: if the old child is stuck in one
         * card, no new one can start, and the other cards would be lost too. */
        g_free(reading->problem);
        reading->problem = g_strdup("no GPU answers; see the kernel log for an Xid error");
        back_off(monitor, reading->problem, false);
    } else {
        monitor->failure.pause = 0;
    }
    complete(monitor, reading);
}

static void take_nvml(enum nvml_outcome outcome, struct gpu_reading *reading, const char *problem,
                      void *data)
{
    struct gpu_monitor *monitor = data;
    if (outcome == NVML_ANSWERED) {
        take_answer(monitor, reading);
        return;
    }
    if (outcome == NVML_NO_LIBRARY && (monitor->fallback = g_find_program_in_path("nvidia-smi"))) {
        submit(monitor, FROM_SMI);
        return;
    }
    bool no_gpus = outcome != NVML_FAILED && !gpu_driver_is_loaded(monitor->node);
    bool nothing = no_gpus && outcome == NVML_NO_LIBRARY;
    back_off(monitor, nothing ? NULL : problem, no_gpus);
    if (nothing)
        monitor->failure.retry_time = clock_steady() + PAUSE_WITHOUT_LIBRARY;
    report_failure(monitor);
}

static struct gpu_reading *read_capture(const root *node, GError **error)
{
    g_autoptr(GString) text = root_read_bytes(node, GPU_CAPTURE_FILE);
    if (!text)
        fail_with(error, "%s", g_strerror(errno));
    struct gpu_reading *reading = text ? gpu_reading_decode(text->str, text->len, error) : NULL;
    if (reading)
        gpu_set_text(reading->backend, "capture");
    else
        g_prefix_error(error, "cannot read %s/" GPU_CAPTURE_FILE ": ", node->path);
    return reading;
}

static void task_run(void *data)
{
    struct task *task = data;
    if (task->source == FROM_CAPTURE)
        task->reading = read_capture(task->node, &task->error);
    else if (task->source == FROM_SMI)
        task->reading = smi_read(task->program, task->deadline, task->release_file, &task->error);
    else if (task->source == FROM_AMD)
        task->reading = amd_gpus_read(task->node);
    else
        task->reading = gpu_module_cards(task->node);
}

static void task_done(void *data)
{
    struct task *task = data;
    struct gpu_monitor *monitor = task->monitor;
    monitor->running[task->source] = false;
    if (monitor->awaited != task)
        return;
    monitor->awaited = NULL;
    evtimer_del(monitor->deadline);
    if (task->source == FROM_MODULE)
        take_module_cards(monitor, task->reading);
    else if (!task->reading)
        take_failure(monitor, task->error->message);
    else if (task->source == FROM_CAPTURE)
        publish(monitor, g_steal_pointer(&task->reading));
    else
        take_answer(monitor, g_steal_pointer(&task->reading));
}

static void task_free(void *data)
{
    struct task *task = data;
    root_unref(task->node);
    g_free(task->program);
    g_free(task->release_file);
    gpu_reading_free(task->reading);
    g_clear_error(&task->error);
    g_free(task);
}

static void submit(struct gpu_monitor *monitor, enum source source)
{
    static const struct task_type type = { task_run, task_done, task_free };
    const struct options *options = monitor->options;
    if (monitor->running[source]) {
        loop_arm(monitor->deadline, 0);
        return;
    }
    monitor->running[source] = true;
    monitor->awaited = g_new(struct task, 1);
    *monitor->awaited = (struct task){
        .monitor = monitor,
        .source = source,
        .node = root_ref(monitor->node),
        .program = g_strdup(monitor->fallback ? monitor->fallback : options->nvidia_smi),
        .release_file = g_strdup(gpu_release_file(options)),
        .deadline = options->gpu_deadline,
    };
    workers_submit(monitor->workers, &type, monitor->awaited);
    loop_arm(monitor->deadline, WORKER_GRACE + (source == FROM_MODULE ? 0 : options->gpu_deadline));
}

static void on_deadline(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct gpu_monitor *monitor = data;
    monitor->awaited = NULL;
    if (monitor->unnamed)
        take_module_cards(monitor, NULL);
    else
        take_failure(monitor, "a reading of the GPUs has not ended within --gpu-deadline");
}

static void let_go(struct gpu_monitor *monitor)
{
    nvml_client_stop(monitor->nvml);
    monitor->awaited = NULL;
    evtimer_del(monitor->deadline);
    g_clear_pointer(&monitor->unnamed, gpu_reading_free);
    monitor->failure.pause = monitor->failure.retry_time = 0;

    struct gpu_reading *reading = gpu_reading_new();
    reading->released = true;
    if (monitor->reading->presence == GPUS_NONE)
        reading->presence = GPUS_NONE;
    reading->problem = g_strdup_printf(
        "the GPU driver is released while %s exists; undo that with: jobgauge gpus --resume",
        gpu_release_file(monitor->options));
    complete(monitor, reading);
}

static bool has_capture(const struct gpu_monitor *monitor)
{
    return !monitor->node->live && !monitor->options->nvidia_smi &&
           root_exists(monitor->node, GPU_CAPTURE_FILE);
}

/* Beside NVIDIA's cards, an AMD one is nearly always a CPU's graphics, which no job is given. */
static bool has_only_amd(const struct gpu_monitor *monitor)
{
    return !monitor->options->nvidia_smi && !gpu_driver_is_loaded(monitor->node) &&
           amd_gpus_exist(monitor->node);
}

/* A driver that has loaded since the last attempt is worth another at once. */
static bool is_pausing(struct gpu_monitor *monitor)
{
    bool was_loaded = monitor->failure.driver_was_loaded;
    monitor->failure.driver_was_loaded = gpu_driver_is_loaded(monitor->node);
    if (monitor->failure.driver_was_loaded && !was_loaded)
        monitor->failure.pause = monitor->failure.retry_time = 0;
    return clock_steady() < monitor->failure.retry_time;
}

static void on_start(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct gpu_monitor *monitor = data;
    if (has_capture(monitor))
        submit(monitor, FROM_CAPTURE);
    else if (gpu_is_released(monitor->options))
        let_go(monitor);
    else if (has_only_amd(monitor))
        submit(monitor, FROM_AMD);
    else if (is_pausing(monitor))
        report_failure(monitor);
    else if (monitor->options->nvidia_smi || monitor->fallback)
        submit(monitor, FROM_SMI);
    else
        nvml_client_request(monitor->nvml);
}

static void on_release_check(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct gpu_monitor *monitor = data;
    if (has_capture(monitor) || (monitor->reading->presence == GPUS_NONE && !monitor->busy))
        return;
    loop_arm(monitor->release_check, RELEASE_CHECK_SECONDS);
    bool released = gpu_is_released(monitor->options);
    if (released == monitor->reading->released || monitor->unnamed)
        return;
    if (released) { /* without waiting for a reading that is under way */
        evtimer_del(monitor->start);
        monitor->busy = true;
        let_go(monitor);
    } else {
        gpu_monitor_request(monitor);
    }
}

struct gpu_monitor *gpu_monitor_new(struct event_base *base, struct workers *workers, root *node,
                                    const struct options *options, void (*on_reading)(void *data),
                                    void *data)
{
    struct gpu_monitor *monitor = g_new(struct gpu_monitor, 1);
    *monitor = (struct gpu_monitor){
        .workers = workers,
        .node = node,
        .options = options,
        .on_reading = on_reading,
        .data = data,
        .start = evtimer_new(base, on_start, monitor),
        .deadline = evtimer_new(base, on_deadline, monitor),
        .release_check = evtimer_new(base, on_release_check, monitor),
        .nvml = nvml_client_new(base, options, take_nvml, monitor),
        .totals = gpu_totals_new(),
        .reading = gpu_reading_new(),
    };
    return monitor;
}

void gpu_monitor_free(struct gpu_monitor *monitor)
{
    if (!monitor)
        return;
    event_free(monitor->start);
    event_free(monitor->deadline);
    event_free(monitor->release_check);
    nvml_client_free(monitor->nvml);
    gpu_totals_free(monitor->totals);
    gpu_reading_free(monitor->reading);
    gpu_reading_free(monitor->unnamed);
    g_free(monitor->fallback);
    g_free(monitor->failure.problem);
    g_free(monitor);
}

void gpu_monitor_request(struct gpu_monitor *monitor)
{
    if (monitor->busy)
        return;
    monitor->busy = true;
    loop_arm(monitor->start, 0);
    if (!evtimer_pending(monitor->release_check, NULL))
        loop_arm(monitor->release_check, RELEASE_CHECK_SECONDS);
}

bool gpu_monitor_busy(const struct gpu_monitor *monitor)
{
    return monitor->busy;
}

const struct gpu_reading *gpu_monitor_reading(const struct gpu_monitor *monitor)
{
    return monitor->reading;
}
