/* Parses the command line of `bench plot`. */
#pragma once

#include "bench/plot/picture.h"

typedef struct plot_request {
    GStrv csvs, directories, modules, hosts; /* each may be NULL */
    char *output, *format;                   /* never NULL after parsing */
    char *title, *metric_name;
    enum chart_metric metric;
    gboolean cpu, gpu, by_nodes, by_cores, by_gpus;
    int best;
    struct picture picture; /* all but its chart */
} plot_request;

/* --help prints and exits. Every failure is ERROR_USAGE. */
bool plot_request_parse(plot_request *self, char **argv, GError **error);
void plot_request_clear(plot_request *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(plot_request, plot_request_clear)
