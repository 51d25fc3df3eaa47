#include "format/compat/mesos.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "format/compat/stats.h"
#include "scheduler/mesos/mesos.h"
#include "util/error.h"
#include "util/json.h"
#include "util/number.h"

/* The first version with GPU keys; collectd's plugin reads those only if it is told 1.0.0 or
 * 1.0.1. */
#define IMITATED_VERSION "1.0.1"

/* Every value of a snapshot is a double. */
G_GNUC_PRINTF(3, 4) static void put(json_t *object, double value, const char *format, ...)
{
    if (!known(value))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *key = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_object_set_new(object, key, json_real(round(value * 1e6) / 1e6));
}

/* For the states that a job is never in while we see it, and for Mesos's own failures. */
static void put_zeros(json_t *object, const char *role, const char *names)
{
    g_auto(GStrv) keys = g_strsplit(names, " ", -1);
    for (char **key = keys; *key; key++)
        put(object, 0, "%s/%s", role, *key);
}

static void put_gauges(json_t *object, const char *role, const char *name, const char *kind,
                       double total, double used)
{
    put(object, total, "%s/%s%s_total", role, name, kind);
    put(object, used, "%s/%s%s_used", role, name, kind);
    put(object, total == 0 ? 0 : used / total, "%s/%s%s_percent", role, name, kind);
}

static void put_resources(json_t *object, const char *role, const struct resource *resources,
                          unsigned count)
{
    static const char *const always[] = { "cpus", "gpus", "mem", "disk" };
    for (size_t a = 0; a < G_N_ELEMENTS(always); a++) {
        bool listed = false;
        for (unsigned i = 0; i < count; i++)
            listed |= strcmp(resources[i].name, always[a]) == 0;
        if (!listed)
            put_gauges(object, role, always[a], "", 0, 0);
        put_gauges(object, role, always[a], "_revocable", 0, 0);
    }
    for (const struct resource *each = resources; count-- > 0; each++) {
        double unit = strcmp(each->name, "mem") == 0 || strcmp(each->name, "disk") == 0 ? MIB : 1;
        put_gauges(object, role, each->name, "", each->values[RESOURCE_CAPACITY] / unit,
                   each->values[RESOURCE_ALLOCATED] / unit);
    }
}

static void put_system(json_t *object, double cpus, const double loads[3], double memory,
                       double free_memory)
{
    put(object, cpus, "system/cpus_total");
    put(object, loads[0], "system/load_1min");
    put(object, loads[1], "system/load_5min");
    put(object, loads[2], "system/load_15min");
    put(object, memory, "system/mem_total_bytes");
    put(object, free_memory, "system/mem_free_bytes");
}

static void finish(json_t *object, GString *out)
{
    json_append(out, object, JSON_COMPACT | JSON_SORT_KEYS);
    g_string_append_c(out, '\n');
}

static bool is_executor(const struct job *job)
{
    return job->scheduler == mesos_scheduler.name && job->identity.name && job->identity.account;
}

/* All jobs of any other scheduler count as one framework, named after it. */
static const char *framework_of(const struct job *job)
{
    return is_executor(job) ? job->identity.account : job->scheduler;
}

static unsigned count_frameworks(const GPtrArray *jobs)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < jobs->len; i++)
        g_hash_table_add(names, (char *)framework_of(jobs->pdata[i]));
    return g_hash_table_size(names);
}

void export_mesos_agent(const struct snapshot *snapshot, const struct tracker *tracker,
                        double uptime, GString *out)
{
    json_t *object = json_object();
    const struct resource *resources = (const void *)snapshot->resources->data;
    const double *node = snapshot->values;
    /* A node sees only that a job's cgroup was removed, not how the job ended. In a user's view of
     * the node NODE_JOBS is unknown, and this count is hidden too. */
    double ended = known(node[NODE_JOBS]) ? (double)(tracker_history(tracker)->cgroups -
                                                     g_hash_table_size(tracker_cgroups(tracker)))
                                          : UNKNOWN;
    put_resources(object, "slave", resources, snapshot->resources->len);
    put(object, uptime, "slave/uptime_secs");
    put(object, 1, "slave/registered");
    put(object, count_frameworks(snapshot->jobs), "slave/frameworks_active");
    put(object, snapshot->jobs->len, "slave/executors_running");
    put(object, snapshot->jobs->len, "slave/tasks_running");
    put(object, ended, "slave/executors_terminated");
    put(object, ended, "slave/tasks_finished");
    put_zeros(object, "slave",
              "recovery_errors container_launch_errors executors_registering "
              "executors_terminating executors_preempted tasks_staging tasks_starting "
              "tasks_killing tasks_failed tasks_killed tasks_lost tasks_gone");
    put_system(object, resources[RESOURCE_CPUS].values[RESOURCE_CAPACITY], &node[NODE_LOAD_1],
               node[NODE_MEMORY_TOTAL], node[NODE_MEMORY_FREE]);
    finish(object, out);
}

static void put_own_system(json_t *object)
{
    double loads[3] = { UNKNOWN, UNKNOWN, UNKNOWN };
    getloadavg(loads, 3);
    struct sysinfo machine = { 0 };
    double unit = sysinfo(&machine) == 0 ? machine.mem_unit : UNKNOWN;
    put_system(object, get_nprocs(), loads, (double)machine.totalram * unit,
               (double)machine.freeram * unit);
}

void export_mesos_master(const struct mesos_cluster *cluster, GString *out)
{
    json_t *object = json_object();
    put_resources(object, "master", cluster->resources, cluster->resource_count);
    put(object, cluster->uptime, "master/uptime_secs");
    put(object, 1, "master/elected");
    put(object, cluster->nodes_active, "master/slaves_active");
    put(object, cluster->nodes_active, "master/slaves_connected");
    put(object, cluster->nodes_unreachable, "master/slaves_unreachable");
    put(object, cluster->frameworks, "master/frameworks_active");
    put(object, cluster->frameworks, "master/frameworks_connected");
    put(object, cluster->tasks_running, "master/tasks_running");
    put(object, cluster->tasks_finished, "master/tasks_finished");
    put(object, cluster->tasks_failed, "master/tasks_failed");
    put(object, cluster->tasks_killed, "master/tasks_killed");
    put(object, cluster->tasks_lost, "master/tasks_lost");
    put_zeros(object, "master",
              "outstanding_offers slaves_disconnected slaves_inactive frameworks_disconnected "
              "frameworks_inactive tasks_staging tasks_starting tasks_unreachable tasks_killing "
              "tasks_error tasks_dropped tasks_gone tasks_gone_by_operator");
    put_own_system(object);
    finish(object, out);
}

static json_t *statistics_of(const struct job *job, const double *stats, double time)
{
    const double *values = job->values;
    const struct {
        const char *key;
        double value;
    } fields[] = {
        { "timestamp", time },
        { "cpus_limit", values[JOB_CPUS] },
        { "cpus_user_time_secs", values[JOB_CPU_USER] },
        { "cpus_system_time_secs", values[JOB_CPU_SYSTEM] },
        { "cpus_throttled_time_secs", values[JOB_CPU_THROTTLED] },
        { "cpus_nr_periods", stats[STAT_QUOTA_PERIODS] },
        { "cpus_nr_throttled", stats[STAT_THROTTLED_PERIODS] },
        { "threads", values[JOB_TASKS] },
        { "mem_limit_bytes", values[JOB_MEMORY_LIMIT] },
        { "mem_soft_limit_bytes", job->memory_requested },
        { "mem_total_bytes", values[JOB_MEMORY_USED] + values[JOB_MEMORY_CACHE] },
        { "mem_rss_bytes", stats[STAT_ANONYMOUS] },
        { "mem_anon_bytes", stats[STAT_ANONYMOUS] },
        { "mem_cache_bytes", stats[STAT_FILE] },
        { "mem_file_bytes", stats[STAT_FILE] },
        { "mem_mapped_file_bytes", stats[STAT_MAPPED_FILE] },
        { "mem_unevictable_bytes", stats[STAT_UNEVICTABLE] },
        { "mem_swap_bytes", values[JOB_SWAP_USED] },
    };
    json_t *object = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (known(fields[i].value))
            json_object_set_new(object, fields[i].key, json_measure(fields[i].value));
    return object;
}

/* Readers label their series with the executor, the framework and the source. In Mesos the source
 * repeats the executor's id; the container's takes its place where the three would not be unique.
 */
static const char *source_of(const struct job *job, GHashTable *taken)
{
    bool first =
        is_executor(job) && !scheduler_named(job->identity.account) &&
        g_hash_table_add(taken, g_strconcat(job->identity.account, "\n", job->identity.name, NULL));
    return first ? job->identity.name : job->identity.id;
}

void export_mesos_statistics(const struct snapshot *snapshot, const struct tracker *tracker,
                             GString *out)
{
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_string_append_c(out, '[');
    for (unsigned i = 0; i < snapshot->jobs->len; i++) {
        const struct job *job = snapshot->jobs->pdata[i];
        double stats[STAT_COUNT];
        compat_stats_read(tracker, job, stats);
        g_string_append(out, i ? ",\n" : "");
        json_append(out,
                    json_pack("{ss ss ss ss so}", "executor_id",
                              is_executor(job) ? job->identity.name : job->identity.id,
                              "executor_name", job->identity.name ?: "", "framework_id",
                              framework_of(job), "source", source_of(job, taken), "statistics",
                              statistics_of(job, stats, snapshot->time)),
                    JSON_COMPACT);
    }
    g_string_append(out, "]\n");
}

void export_mesos_version(GString *out)
{
    finish(json_pack("{ss ss}", "version", IMITATED_VERSION, "jobgauge_version", JOBGAUGE_VERSION),
           out);
}

bool mesos_check_timeout(const char *text, GError **error)
{
    static const char *const units[] = { "ns",  "us",   "ms",    "secs", "mins",
                                         "hrs", "days", "weeks", NULL };
    if (!text)
        return true;
    const char *unit = text + strspn(text, "0123456789.");
    char *end;
    g_ascii_strtod(text, &end);
    if (end > text && end == unit && g_strv_contains(units, unit))
        return true;
    return fail_as(error, ERROR_USAGE,
                   "Invalid timeout '%s': give a number and one of ns, us, ms, secs, mins, hrs, "
                   "days and weeks, such as 100ms",
                   text);
}
