/* When a process is reaped, the kernel adds its counts to its parent's. So the living processes
 * together have the job's whole count, but for those whose parent was outside the job. */
#include "node/sources/io/processes.h"

#include <stdlib.h>

#include "util/number.h"
#include "util/proc_stat.h"

#define PROCESS_LIMIT 65536
#define ANCESTOR_LIMIT 64

struct process {
    int pid, parent;
    double start;
    double bytes[IO_DIRECTIONS];
};

void process_io_init(struct process_io *io)
{
    *io = (struct process_io){ .bytes = { UNKNOWN, UNKNOWN } };
}

void process_io_clear(struct process_io *io)
{
    g_clear_pointer(&io->processes, g_array_unref);
}

static int by_pid(const void *a, const void *b)
{
    return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

static const struct process *find(const GArray *processes, int pid)
{
    const struct process key = { .pid = pid };
    return processes && processes->len
               ? bsearch(&key, processes->data, processes->len, sizeof key, by_pid)
               : NULL;
}

/* The list's entry for the very same process, and not for a later one with its pid. */
static const struct process *find_same(const GArray *processes, const struct process *process)
{
    const struct process *found = find(processes, process->pid);
    return found && found->start == process->start ? found : NULL;
}

static void list_pids(const struct cgroup *cgroup, GArray *listed)
{
    for (int c = 0; c < CONTROLLER_COUNT && listed->len == 0; c++) {
        g_autoptr(GPtrArray) folders = cgroup_descendants(cgroup, c);
        for (unsigned i = 0; i < folders->len; i++) {
            g_autofree char *pids = cgroup_read(cgroup, c, folders->pdata[i], "cgroup.procs");
            uint64_t pid;
            for (const char *at = pids; at && scan_digits(&at, &pid); at += *at == '\n')
                if (pid > 0 && pid <= G_MAXINT && listed->len < PROCESS_LIMIT)
                    g_array_append_vals(listed, &(struct process){ .pid = (int)pid }, 1);
        }
    }
}

/* One whose io file has closed to us, as after a setuid exec, keeps its earlier counts. */
static bool read_process(const root *node, struct process *process, const GArray *earlier)
{
    g_autofree char *text = root_read(node, "proc/%d/io", process->pid);
    process->bytes[IO_READ] = parse_keyed_count(text, "rchar");
    process->bytes[IO_WRITTEN] = parse_keyed_count(text, "wchar");
    bool counted = known(process->bytes[IO_READ] + process->bytes[IO_WRITTEN]);
    if (!counted && !find(earlier, process->pid))
        return false;
    g_autofree char *stat = root_read(node, "proc/%d/stat", process->pid);
    double parent = proc_stat_field(stat, PROC_PARENT);
    process->parent = parent <= G_MAXINT ? (int)parent : 0;
    process->start = proc_stat_field(stat, PROC_START_TICKS);
    const struct process *before = counted ? NULL : find_same(earlier, process);
    if (before)
        *process = *before;
    return known(process->start) && (counted || before);
}

static GArray *read_processes(const struct cgroup *cgroup, const GArray *earlier)
{
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(struct process));
    list_pids(cgroup, processes);
    g_array_sort(processes, by_pid);
    struct process *all = (struct process *)processes->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < processes->len; i++)
        if ((kept == 0 || all[i].pid != all[kept - 1].pid) &&
            read_process(cgroup->root, &all[i], earlier))
            all[kept++] = all[i];
    return g_array_set_size(processes, kept);
}

/* Whether the process, or an ancestor that has inherited its counts, is still in the job. */
static bool lives_on(const struct process *process, const GArray *earlier, const GArray *now)
{
    for (int depth = 0; process && depth < ANCESTOR_LIMIT; depth++) {
        if (find_same(now, process))
            return true;
        process = find(earlier, process->parent);
    }
    return false;
}

void process_io_read(struct process_io *io, const struct cgroup *cgroup)
{
    g_autoptr(GArray) earlier = io->processes;
    io->processes = read_processes(cgroup, earlier);
    for (unsigned i = 0; earlier && i < earlier->len; i++) {
        const struct process *process = &g_array_index(earlier, struct process, i);
        for (int d = 0; d < IO_DIRECTIONS && !lives_on(process, earlier, io->processes); d++)
            io->gone[d] += process->bytes[d];
    }
    for (int d = 0; d < IO_DIRECTIONS && io->processes->len > 0; d++) {
        double sum = io->gone[d];
        for (unsigned i = 0; i < io->processes->len; i++)
            sum += g_array_index(io->processes, struct process, i).bytes[d];
        /* It dips while a process has ended and is not reaped yet. */
        io->bytes[d] = fmax(io->bytes[d], sum);
    }
}
