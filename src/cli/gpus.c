/* "jobgauge gpus": lists GPUs with their jobs, or makes the agent release or resume the driver. */
#include "cli/commands.h"

#include <stdio.h>

#include "cli/cluster.h"
#include "cli/view/cluster_notes.h"
#include "cli/view/gpu_table.h"
#include "format/json.h"
#include "net/hub_client.h"
#include "node/sampler.h"
#include "node/sources/gpu/nvidia/release.h"
#include "util/error.h"
#include "util/loop.h"
#include "util/program.h"

static bool print_gpus(const struct snapshot *snapshot, const struct options *options,
                       GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (options->json) {
        json_append(out, export_json_gpus(snapshot), JSON_INDENT(2));
        return program_print(g_string_append_c(out, '\n'), error);
    }
    gpu_table_write(snapshot, out);
    if (uplink_is_set(&options->uplink)) {
        g_autoptr(json_t) cluster = hub_get(options, "/api/v1/cluster", error);
        if (!cluster)
            return false;
        cluster_notes_write(cluster, out);
    }
    return program_print_local(out, error);
}

static bool list_gpus(const struct options *options, GError **error)
{
    if (uplink_is_set(&options->uplink)) {
        g_autoptr(cluster_snapshot_t) cluster = cluster_snapshot(options, error);
        return cluster && print_gpus(cluster, options, error);
    }
    g_autoptr(event_base) base = loop_new();
    const struct sampler_config config = { .sources = SOURCE_JOBS | SOURCE_HOST | SOURCE_GPUS };
    g_autoptr(sampler) node = sampler_new(base, options, config, error);
    if (!node)
        return false;
    sampler_settle(node);
    return print_gpus(sampler_snapshot(node, G_MAXDOUBLE), options, error);
}

bool command_gpus(const struct options *options, GError **error)
{
    if (options->release && options->resume)
        return fail_as(error, ERROR_USAGE, "--release and --resume cannot be given together");
    if (!options->release && !options->resume)
        return list_gpus(options, error);
    if (uplink_is_set(&options->uplink))
        return fail_as(error, ERROR_USAGE,
                       "--release and --resume act on this node; leave out --hub");
    if (!(options->release ? gpu_release : gpu_resume)(options, error))
        return false;
    puts(options->release ? "The GPU driver is released until \"jobgauge gpus --resume\"."
                          : "The GPUs are read again from the next sample on.");
    return true;
}
