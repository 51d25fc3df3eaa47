#include "agent/agent.h"

#include <malloc.h>

#include "agent/health.h"
#include "agent/recorder.h"
#include "agent/routes.h"
#include "node/jobs/strays.h"
#include "node/jobs/tracker.h"
#include "node/summary.h"
#include "util/clock_jump.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/number.h"
#include "util/program.h"

/* How long to wait for the first sample: enough for a healthy node to serve a complete first
 * scrape, and short enough to start promptly on a node where things hang. */
#define FIRST_SAMPLE_SECONDS 1
#define SAMPLES_PER_TRIM 6

static bool print_once(event_base *base, const struct options *options, GError **error)
{
    g_autoptr(sampler) node =
        sampler_new(base, options, (struct sampler_config){ .sources = SOURCES_ALL }, error);
    if (!node)
        return false;
    if (!cgroup_mounts_layout(tracker_mounts(sampler_tracker(node))))
        log_warning("no cgroup is mounted, so no job can be found; see jobgauge doctor");
    sampler_settle(node);
    g_auto(strays) unmeasured = strays_new(sampler_tracker(node), true);
    strays_look_now(&unmeasured);
    g_autoptr(GString) text = g_string_new(NULL);
    routes_write_sample(node, text);
    return program_print(text, error);
}

static void announce(sampler *node, const routes *server)
{
    const struct snapshot *snapshot = sampler_snapshot(node, G_MAXDOUBLE);
    const char *layout = cgroup_mounts_layout(tracker_mounts(sampler_tracker(node)));
    g_autofree char *jobs = summary_of_jobs(snapshot);
    g_autofree char *gpus = sampler_awaits(node, SOURCE_GPUS) ? g_strdup("GPUs still being read")
                                                              : summary_of_gpus(snapshot->gpus);
    log_info("agent listening on %s/metrics", routes_url(server));
    log_info("found on %s: cgroup %s; %s; %s%s", snapshot->hostname, layout ?: "not mounted", jobs,
             gpus, snapshot->jobs->len ? "" : " (jobgauge doctor says more)");
}

static void write_health(GString *out, void *records)
{
    health_write(out, records ? recorder_uplink(records) : NULL);
}

struct ticker {
    recorder *records; /* or NULL */
    strays *unmeasured;
    unsigned samples;
    double clock_offset;
};

static void on_tick(void *data)
{
    struct ticker *self = data;
    clock_warn_of_jump(&self->clock_offset);
    /* After a burst of jobs or a backlog, freed memory lies in the middle of the heap, where free
     * does not return it to the kernel. */
    if (self->samples++ % SAMPLES_PER_TRIM == 0)
        malloc_trim(0);
    if (self->records)
        recorder_sample(self->records);
    strays_look(self->unmeasured);
}

bool agent_run(const struct options *options, GError **error)
{
    g_autoptr(event_base) base = loop_new();
    if (options->once)
        return print_once(base, options, error);
    const struct sampler_config config = { SOURCES_ALL,
                                           .keeps_records = uplink_is_set(&options->uplink) };
    g_autoptr(sampler) node = sampler_new(base, options, config, error);
    if (!node)
        return false;
    g_autoptr(recorder) records = NULL;
    if (config.keeps_records && !(records = recorder_new(base, options, node, error)))
        return false;
    sampler_warm_up(node, FIRST_SAMPLE_SECONDS);
    g_autoptr(routes) server = routes_new(base, options, node, error);
    if (!server)
        return false;
    routes_extend_metrics(server, write_health, records);
    g_auto(strays) unmeasured = strays_new(sampler_tracker(node), true);
    struct ticker ticker = { records, &unmeasured, 0, UNKNOWN };
    sampler_start(node, on_tick, &ticker);
    on_tick(&ticker);
    announce(node, server);
    loop_run(base);
    if (records)
        recorder_finish(records);
    return true;
}
