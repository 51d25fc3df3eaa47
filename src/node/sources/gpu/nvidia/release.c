#include "node/sources/gpu/nvidia/release.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/error.h"
#include "util/number.h"
#include "util/proc_stat.h"
#include "util/root.h"
#include "util/text.h"

/* A child that was being started as the file appeared shows up within this time. */
#define SETTLE_SECONDS 0.25
#define NOTICE_SECONDS 2
#define POLL_MICROSECONDS 50000

const char *gpu_release_file(const struct options *options)
{
    return options->gpu_release_file ? options->gpu_release_file : "";
}

bool gpu_is_released(const struct options *options)
{
    return access(gpu_release_file(options), F_OK) == 0;
}

struct gpu_reading *gpu_reading_released(const struct options *options,
                                         const struct gpu_reading *earlier)
{
    struct gpu_reading *reading = gpu_reading_new();
    reading->released = true;
    reading->presence = earlier->presence == GPUS_NONE ? GPUS_NONE : GPUS_UNKNOWN;
    reading->problem = g_strdup_printf(
        "the GPU driver is released while %s exists; undo that with: jobgauge gpus --resume",
        gpu_release_file(options));
    return reading;
}

struct process {
    char name[PROC_NAME_SIZE];
    int parent;
};

/* False once it has closed its files, which a zombie with a thread stuck in the driver has not. */
static bool read_process(const root *machine, int pid, struct process *process)
{
    g_autofree char *stat = root_read(machine, "proc/%d/stat", pid);
    double threads = proc_stat_field(stat, PROC_THREADS);
    if (!known(threads) || !proc_stat_name(stat, process->name))
        return false;
    process->parent = (int)known_or(proc_stat_field(stat, PROC_PARENT), 0);
    return proc_stat_state(stat) != 'Z' || threads > 1;
}

static bool holds_driver(const root *machine, int pid, const char *mark)
{
    struct process process, parent;
    if (!read_process(machine, pid, &process))
        return false;
    bool nvml = g_str_equal(process.name, NVML_CHILD_NAME);
    /* Reading an environment can stall, so only those of our own children are read. */
    if (!nvml &&
        !(read_process(machine, process.parent, &parent) && text_after(parent.name, "jobgauge")))
        return false;
    g_autoptr(GString) variables = root_read_bytes(machine, "proc/%d/environ", pid);
    if (!variables || variables->len == 0) /* it loses them first as it dies */
        return nvml && (variables || geteuid() == 0);
    return memmem(variables->str, variables->len, mark, strlen(mark) + 1) != NULL;
}

/* The pid of one process that still holds the driver, or 0. */
static int find_holder(const root *machine, const char *mark)
{
    g_autoptr(GPtrArray) names = root_list(machine, ROOT_FOLDERS, "proc");
    for (unsigned i = 0; names && i < names->len; i++) {
        double pid = parse_count(names->pdata[i]);
        if (known(pid) && holds_driver(machine, (int)pid, mark))
            return (int)pid;
    }
    return 0;
}

static bool fail_on_file(GError **error, const char *action, const char *path)
{
    int reason = errno;
    return fail_with(error, "cannot %s %s: %s%s", action, path, g_strerror(reason),
                     reason == EACCES || reason == EPERM ? "; run this as root" : "");
}

bool gpu_release(const struct options *options, GError **error)
{
    const char *path = gpu_release_file(options);
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, 0755) != 0)
        return fail_on_file(error, "create", folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0644);
    if (fd < 0)
        return fail_on_file(error, "create", path);
    close(fd);

    g_autoptr(root) machine = root_new("/", error);
    if (!machine)
        return false;
    g_autofree char *mark = g_strconcat(GPU_HOLDER_VARIABLE "=", path, NULL);
    double start = clock_steady(), patience = options->gpu_deadline + NOTICE_SECONDS;
    for (;; g_usleep(POLL_MICROSECONDS)) {
        double waited = clock_steady() - start;
        int holder = find_holder(machine, mark);
        if (!holder && waited >= SETTLE_SECONDS)
            return true;
        if (holder && waited >= patience)
            return fail_as(error, ERROR_TIMEOUT,
                           "process %d still holds the GPU driver after %g s, and may be stuck in "
                           "it; no other will start while %s exists",
                           holder, patience, path);
    }
}

bool gpu_resume(const struct options *options, GError **error)
{
    const char *path = gpu_release_file(options);
    return unlink(path) == 0 || errno == ENOENT || fail_on_file(error, "remove", path);
}
