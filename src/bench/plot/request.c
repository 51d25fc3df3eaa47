#include "bench/plot/request.h"

#include <string.h>

#include "util/error.h"
#include "util/text.h"

#define TITLE_LIMIT 400

static const char *const formats[] = { "png", "pdf", "svg", "ps", NULL };
static const char *const metrics[] = { "performance", "speedup", "efficiency",
                                       "cost",        "energy",  NULL };

/* Texts are "file names" so that GLib passes their bytes on in any locale. */
#define TEXT(name, letter, field, placeholder, help)                                               \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_FILENAME, &self->field, help, placeholder                    \
    }
#define LIST(name, letter, field, placeholder, help)                                               \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->field, help, placeholder              \
    }
#define NUMBER(name, field, help)                                                                  \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_INT, &self->field, help, "N"                                      \
    }
#define ON(name, letter, field, help)                                                              \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_NONE, &self->field, help, NULL                               \
    }
#define OFF(name, field, help)                                                                     \
    {                                                                                              \
        name, 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &self->field, help, NULL                \
    }

static GOptionContext *context_new(plot_request *self)
{
    const GOptionEntry entries[] = {
        LIST("csv", 0, csvs, "FILE", "Plot this file of results; may be repeated"),
        LIST("directory", 'd', directories, "DIR", "Plot the benchmarks below this folder (.)"),
        TEXT("output-name", 'o', output, "FILE", "Write the picture here"),
        TEXT("output-format", 'f', format, "FORMAT", "png (the default), pdf, svg or ps"),
        TEXT("metric", 0, metric_name, "NAME",
             "performance (the default), speedup, efficiency, cost or energy"),
        LIST("module", 'm', modules, "NAME", "Only this module or engine; may be repeated"),
        LIST("host", 't', hosts, "NAME", "Only this host; may be repeated"),
        LIST("template", 0, hosts, "NAME", "The same as --host"),
        ON("cpu", 'c', cpu, "Show benchmarks without GPUs (the default)"),
        OFF("no-cpu", cpu, "Leave them out; also -nc"),
        ON("gpu", 'g', gpu, "Show benchmarks with GPUs (the default)"),
        OFF("no-gpu", gpu, "Leave them out; also -ng"),
        NUMBER("best", best, "Only the N fastest series"),
        ON("plot-nodes", 0, by_nodes, "Count nodes on the x axis, even in a sweep of GPUs"),
        ON("plot-cores", 0, by_cores, "Count cores on the x axis, not nodes"),
        ON("plot-gpus", 0, by_gpus, "Count GPUs on the x axis, not nodes"),
        ON("log-scale", 0, logarithmic, "Use logarithmic axes"),
        ON("fit", 0, ideal, "Draw the line of ideal scaling (the default)"),
        OFF("no-fit", ideal, "Leave it out"),
        ON("watermark", 0, watermark, "Write \"jobgauge\" in the corner (the default)"),
        OFF("no-watermark", watermark, "Leave it out"),
        TEXT("title", 0, title, "TEXT", "Write this above the plot"),
        NUMBER("font-size", font_size, "Size of the axis labels, in points (16)"),
        NUMBER("dpi", dpi, "Resolution of a PNG (300)"),
        NUMBER("xtick-step", x_tick_step, "Put a tick at every Nth size"),
        { NULL },
    };
    g_set_prgname("jobgauge bench plot");
    GOptionContext *context = g_option_context_new(NULL);
    g_option_context_set_summary(
        context, "Draws how a simulation scales, from benchmark folders or CSV files.");
    g_option_context_add_main_entries(context, entries, NULL);
    return context;
}

static bool read_options(plot_request *self, char **argv, GError **error)
{
    g_auto(GStrv) words = g_strdupv(argv);
    /* To GLib, these would be two letters each. */
    for (char **word = words; *word; word++) {
        if (g_str_equal(*word, "-nc") || g_str_equal(*word, "-ng")) {
            char *spelled = g_strdup_printf("--no-%cpu", (*word)[2]);
            g_free(*word);
            *word = spelled;
        }
    }
    g_autoptr(GOptionContext) context = context_new(self);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse_strv(context, &words, &cause))
        return fail_as(error, ERROR_USAGE, "%s; see \"jobgauge bench plot --help\"",
                       cause->message);
    if (words[1])
        return fail_as(error, ERROR_USAGE, "give \"%s\" after --csv or --directory", words[1]);
    return true;
}

static int index_of(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (g_ascii_strcasecmp(words[i], word) == 0)
            return i;
    return -1;
}

static bool check_range(const char *option, int given, int least, int most, GError **error)
{
    return (given >= least && given <= most) ||
           fail_as(error, ERROR_USAGE, "--%s must be from %d to %d", option, least, most);
}

/* From its last dot, or its end. */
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
    int by_ending = name ? index_of(formats, text_after(ending_of(name), ".") ?: "") : -1;
    int format = asked ? index_of(formats, asked) : MAX(by_ending, 0);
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
    *self = (plot_request){
        .cpu = TRUE, .gpu = TRUE, .ideal = TRUE, .watermark = TRUE, .font_size = 16, .dpi = 300
    };
    if (!read_options(self, argv, error) ||
        !check_range("font-size", self->font_size, 4, 72, error) ||
        !check_range("dpi", self->dpi, 10, 1200, error) ||
        !check_range("xtick-step", self->x_tick_step, 0, 1000000, error) ||
        !check_range("best", self->best, 0, CHART_SERIES_LIMIT, error))
        return false;
    if (self->by_nodes + self->by_cores + self->by_gpus > 1)
        return fail_as(error, ERROR_USAGE,
                       "give only one of --plot-nodes, --plot-cores and --plot-gpus");
    int metric = self->metric_name ? index_of(metrics, self->metric_name) : CHART_PERFORMANCE;
    if (metric < 0)
        return fail_as(error, ERROR_USAGE,
                       "--metric must be performance, speedup, efficiency, cost or energy");
    self->metric = metric;
    g_autofree char *title = self->title;
    self->title = text_clean(title, TITLE_LIMIT);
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
