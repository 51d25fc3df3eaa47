#include "format/compat/stats.h"

#include <string.h>

#include "node/cgroup/allocation.h"
#include "util/number.h"

static double memory_count(const struct cgroup *cgroup, const char *v1_name, const char *v2_name)
{
    g_autofree char *text = allotment_read(cgroup, CONTROLLER_MEMORY, v1_name, v2_name);
    return cgroup_parse_limit(text);
}

static void read_memory(const struct cgroup *cgroup, double *figures)
{
    bool v1 = cgroup_has(cgroup, CONTROLLER_MEMORY);
    g_autofree char *stat = allotment_read(cgroup, CONTROLLER_MEMORY, "memory.stat", "memory.stat");
    figures[FIGURE_ANONYMOUS] = parse_keyed_count(stat, v1 ? "total_rss" : "anon");
    figures[FIGURE_FILE] = parse_keyed_count(stat, v1 ? "total_cache" : "file");
    figures[FIGURE_MAPPED_FILE] = parse_keyed_count(stat, v1 ? "total_mapped_file" : "file_mapped");
    figures[FIGURE_UNEVICTABLE] = parse_keyed_count(stat, v1 ? "total_unevictable" : "unevictable");
    g_autofree char *fails =
        allotment_read(cgroup, CONTROLLER_MEMORY, "memory.failcnt", "memory.events");
    figures[FIGURE_MEMORY_FAILS] = v1 ? parse_count(fails) : parse_keyed_count(fails, "oom");
    figures[FIGURE_SWAP_CHARGED] =
        memory_count(cgroup, "memory.memsw.usage_in_bytes", "memory.swap.current");
    figures[FIGURE_SWAP_LIMIT] =
        memory_count(cgroup, "memory.memsw.limit_in_bytes", "memory.swap.max");
    figures[FIGURE_SWAP_FAILS] = memory_count(cgroup, "memory.memsw.failcnt", NULL);
}

static double stalled_seconds(const struct cgroup *cgroup, const char *file)
{
    g_autofree char *text = cgroup_read(cgroup, CONTROLLER_UNIFIED, "", file);
    const char *line = text ? strstr(text, "\nfull ") : NULL;
    const char *total = line ? strstr(line, " total=") : NULL;
    return total ? parse_count(total + strlen(" total=")) / 1e6 : UNKNOWN;
}

static void add_folder(const struct cgroup *cgroup, double *sums)
{
    double figures[FIGURE_COUNT];
    read_memory(cgroup, figures);
    figures[FIGURE_CPU_STALLED] = stalled_seconds(cgroup, "cpu.pressure");
    figures[FIGURE_MEMORY_STALLED] = stalled_seconds(cgroup, "memory.pressure");
    g_autofree char *stat = allotment_read(cgroup, CONTROLLER_CPU, "cpu.stat", "cpu.stat");
    figures[FIGURE_QUOTA_PERIODS] = parse_keyed_count(stat, "nr_periods");
    figures[FIGURE_THROTTLED_PERIODS] = parse_keyed_count(stat, "nr_throttled");
    for (int f = 0; f < FIGURE_COUNT; f++)
        sums[f] = add_known(sums[f], figures[f]);
}

void figures_read(const struct tracker *tracker, const struct job *job,
                  double figures[FIGURE_COUNT])
{
    set_unknown(figures, FIGURE_COUNT);
    const struct tracked_job *only = g_hash_table_lookup(tracker->by_path, job->cgroup);
    if (only && &only->job == job) {
        add_folder(&only->cgroup, figures);
        return;
    }
    TRACKER_FOREACH (tracker, tracked)
        if (tracked->running && tracked->job.is.id && job_compare(&tracked->job, job) == 0)
            add_folder(&tracked->cgroup, figures);
}
