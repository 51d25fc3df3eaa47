/* The jobgauge-bench program, which runs the commands of "jobgauge bench". */
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "bench/commands/commands.h"
#include "util/error.h"
#include "util/suggestion.h"

static const struct {
    const char *name;
    bool (*run)(char **argv, GError **error);
    const struct command_help *help; /* NULL for an alias */
} commands[] = {
    { "generate", bench_generate, &bench_generate_help },
    { "submit", bench_submit, &bench_submit_help },
    { "start", bench_submit, NULL },
    { "status", bench_status, &bench_status_help },
    { "cancel", bench_cancel, &bench_cancel_help },
    { "analyze", bench_analyze, &bench_analyze_help },
    { "plot", bench_plot, &bench_plot_help },
    { "migrate", bench_migrate, &bench_migrate_help },
};

static void print_usage(FILE *stream)
{
    fputs("Usage: jobgauge bench COMMAND [OPTION...]\n\n"
          "Finds the best size for a GROMACS, NAMD, LAMMPS or AMBER simulation.\n\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (commands[i].help)
            fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].help->summary);
    fputs("\nTo begin: jobgauge bench generate --name protein.tpr --module gromacs/2024\n"
          "\"jobgauge bench COMMAND --help\" shows a command's examples and options.\n",
          stream);
}

static bool dispatch(char **argv, GError **error)
{
    struct suggestion suggestion = { .typed = *argv };
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(commands[i].name, *argv) == 0)
            return commands[i].run(argv, error);
        suggestion_offer(&suggestion, commands[i].name);
    }
    g_autofree char *hint = suggestion_text(&suggestion, "");
    return fail_as(error, ERROR_USAGE, "no command \"%s\"%s; see jobgauge bench --help", *argv,
                   hint);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    /* Line buffering keeps standard output in order with the messages on standard error. */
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
