#include "bench/plot/request.h"

#include <string.h>

#include "bench/arguments.h"
#include "bench/commands/commands.h"
#include "util/error.h"
#include "util/text.h"

#define TITLE_LIMIT 400

static const char *const formats[] = { "png", "pdf", "svg", "ps", NULL };
static const char *const metrics[] = { "performance", "speedup", "efficiency",
                                       "cost",        "energy",  NULL };

const struct command_help bench_plot_help = { "bench plot", NULL, "Draw the scaling curves",
                                              "--metric efficiency --output-name scaling.pdf",
                                              "directory output-name metric module" };

static bool read_options(plot_request *self, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        LIST_ARGUMENT("csv", 0, &self->csvs, "FILE", "Plot this file of results; may be repeated"),
        LIST_ARGUMENT("directory", 'd', &self->directories, "DIR",
                      "Plot the benchmarks below this folder (.)"),
        TEXT_ARGUMENT("output-name", 'o', &self->output, "FILE", "Write the picture here"),
        TEXT_ARGUMENT("output-format", 'f', &self->format, "FORMAT",
                      "png (the default), pdf, svg or ps"),
        TEXT_ARGUMENT("metric", 0, &self->metric_name, "NAME",
                      "performance (the default), speedup, efficiency, cost or energy"),
        LIST_ARGUMENT("module", 'm', &self->modules, "NAME",
                      "Only this module or engine; may be repeated"),
        LIST_ARGUMENT("host", 't', &self->hosts, "NAME", "Only this host; may be repeated"),
        LIST_ARGUMENT("template", 0, &self->hosts, "NAME", "The same as --host"),
        FLAG_ARGUMENT("cpu", 'c', &self->cpu, "Show benchmarks without GPUs (the default)"),
        OFF_ARGUMENT("no-cpu", &self->cpu, "Leave them out; also -nc"),
        FLAG_ARGUMENT("gpu", 'g', &self->gpu, "Show benchmarks with GPUs (the default)"),
        OFF_ARGUMENT("no-gpu", &self->gpu, "Leave them out; also -ng"),
        NUMBER_ARGUMENT("best", &self->best, "Only the N fastest series"),
        FLAG_ARGUMENT("plot-nodes", 0, &self->by_nodes,
                      "Count nodes on the x axis, even in a sweep of GPUs"),
        FLAG_ARGUMENT("plot-cores", 0, &self->by_cores, "Count cores on the x axis, not nodes"),
        FLAG_ARGUMENT("plot-gpus", 0, &self->by_gpus, "Count GPUs on the x axis, not nodes"),
        FLAG_ARGUMENT("log-scale", 0, &self->picture.logarithmic, "Use logarithmic axes"),
        FLAG_ARGUMENT("fit", 0, &self->picture.ideal,
                      "Draw the line of ideal scaling (the default)"),
        OFF_ARGUMENT("no-fit", &self->picture.ideal, "Leave it out"),
        FLAG_ARGUMENT("watermark", 0, &self->picture.watermark,
                      "Write \"jobgauge\" in the corner (the default)"),
        OFF_ARGUMENT("no-watermark", &self->picture.watermark, "Leave it out"),
        TEXT_ARGUMENT("title", 0, &self->title, "TEXT", "Write this above the plot"),
        NUMBER_ARGUMENT("font-size", &self->picture.font_size,
                        "Size of the axis labels, in points (16)"),
        NUMBER_ARGUMENT("dpi", &self->picture.dpi, "Resolution of a PNG (300)"),
        NUMBER_ARGUMENT("xtick-step", &self->picture.x_tick_step, "Put a tick at every Nth size"),
        { NULL },
    };
    return arguments_parse(argv, &bench_plot_help, entries, error);
}

static bool check_range(const char *option, int given, int least, int most, GError **error)
{
    return (given >= least && given <= most) ||
           fail_as(error, ERROR_USAGE, "--%s must be from %d to %d", option, least, most);
}

/* The file name's extension with its dot, or the empty string at the end of the name. */
static const char *ending_of(const char *path)
{
    const char *name = text_last_component(path), *dot = strrchr(name, '.');
    return dot && dot > name ? dot : name + strlen(name);
}

static char *default_stem(const plot_request *self)
{
    if (!self->csvs)
        return g_strdup("benchmarks");
    if (!self->csvs[1] && !self->directories)
        return g_strndup(self->csvs[0], (size_t)(ending_of(self->csvs[0]) - self->csvs[0]));
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    return g_date_time_format(now, "%Y-%m-%d_%H%M%S");
}

static bool name_output(plot_request *self, GError **error)
{
    g_autofree char *name = g_steal_pointer(&self->output), *asked = g_steal_pointer(&self->format);
    if (name && (!*name || g_str_has_suffix(name, "/")))
        return fail_as(error, ERROR_USAGE, "--output-name needs the name of a file");
    int by_ending = name ? text_index_in(formats, text_after(ending_of(name), ".") ?: "") : -1;
    int format = asked ? text_index_in(formats, asked) : MAX(by_ending, 0);
    if (format < 0)
        return fail_as(error, ERROR_USAGE, "--output-format must be png, pdf, svg or ps");
    self->format = g_strdup(formats[format]);
    if (!name) {
        g_autofree char *stem = default_stem(self);
        name = g_strjoin("-", stem, self->metric ? metrics[self->metric] : NULL, NULL);
    }
    self->output = g_strjoin(".", name, format == by_ending ? NULL : self->format, NULL);
    return true;
}

bool plot_request_parse(plot_request *self, char **argv, GError **error)
{
    *self = (plot_request){ .cpu = TRUE,
                            .gpu = TRUE,
                            .picture = {
                                .ideal = TRUE, .watermark = TRUE, .font_size = 16, .dpi = 300 } };
    if (!read_options(self, argv, error) ||
        !check_range("font-size", self->picture.font_size, 4, 72, error) ||
        !check_range("dpi", self->picture.dpi, 10, 1200, error) ||
        !check_range("xtick-step", self->picture.x_tick_step, 0, 1000000, error) ||
        !check_range("best", self->best, 0, CHART_SERIES_LIMIT, error))
        return false;
    if (self->by_nodes + self->by_cores + self->by_gpus > 1)
        return fail_as(error, ERROR_USAGE,
                       "give only one of --plot-nodes, --plot-cores and --plot-gpus");
    int metric = self->metric_name ? text_index_in(metrics, self->metric_name) : CHART_PERFORMANCE;
    if (metric < 0)
        return fail_as(error, ERROR_USAGE,
                       "--metric must be performance, speedup, efficiency, cost or energy");
    self->metric = metric;
    g_autofree char *title = self->title;
    self->picture.title = self->title = text_clean(title, TITLE_LIMIT);
    return name_output(self, error);
}

void plot_request_clear(plot_request *self)
{
    g_strfreev(self->csvs);
    g_strfreev(self->directories);
    g_strfreev(self->modules);
    g_strfreev(self->hosts);
    g_free(self->output);
    g_free(self->format);
    g_free(self->title);
    g_free(self->metric_name);
}
