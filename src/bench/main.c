#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "bench/commands/commands.h"
#include "bench/plot/plot.h"
#include "util/error.h"

static const struct {
    const char *name;
    bool (*run)(char **argv, GError **error);
    const char *summary; /* NULL for an alias */
} commands[] = {
    { "generate", bench_generate, "Make a folder and a job script for each size" },
    { "submit", bench_submit, "Start the benchmarks that are new" },
    { "start", bench_submit, NULL },
    { "status", bench_status, "Show each benchmark's job and state" },
    { "cancel", bench_cancel, "End the jobs that are queued or running" },
    { "analyze", bench_analyze, "Show speed, efficiency and cost, and what to choose" },
    { "plot", bench_plot, "Draw the scaling curves" },
    { "migrate", bench_migrate, "Turn MDBenchmark 1's metadata into today's" },
};

static void print_usage(FILE *stream)
{
    fputs("Usage: jobgauge bench COMMAND [OPTION...]\n\n"
          "Finds the best size for a GROMACS, NAMD, LAMMPS or AMBER simulation.\n\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (commands[i].summary)
            fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\nTo begin: jobgauge bench generate --name protein.tpr --module gromacs/2024\n"
          "\"jobgauge bench COMMAND --help\" lists a command's options.\n",
          stream);
}

static bool dispatch(char **argv, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(commands[i].name, *argv) == 0)
            return commands[i].run(argv, error);
    return fail_as(error, ERROR_USAGE, "no command \"%s\"; see jobgauge bench --help", *argv);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    /* Standard error must not overtake the lines that it comments on. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (g_strv_contains((const char *[]){ "--help", "-h", "help", NULL }, argv[1])) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("jobgauge " JOBGAUGE_VERSION);
        return 0;
    }
    g_autoptr(GError) error = NULL;
    return dispatch(argv + 1, &error) ? 0 : error_report(error);
}
