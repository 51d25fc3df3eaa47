#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "probe/gpu/monitor.h"
#include "util/error.h"
#include "util/program.h"

/* A command is a function of this program, or another program beside it. */
static const struct {
    bool (*run)(const struct options *options, GError **error);
    const char *program;
} actions[COMMAND_COUNT] = {
    [COMMAND_AGENT] = { .program = "jobgauge-agent" }, [COMMAND_TOP] = { .run = command_top },
    [COMMAND_GPUS] = { .run = command_gpus },          [COMMAND_DOCTOR] = { .run = command_doctor },
    [COMMAND_CAPTURE] = { .run = command_capture },
};

static void print_usage(FILE *stream)
{
    fputs("Usage: jobgauge COMMAND [OPTION...]\n\n"
          "Measures what batch jobs hold and what they really use.\n\n",
          stream);
    for (const struct settings_command *command = options_schema.commands; command->name; command++)
        fprintf(stream, "  %-9s %s\n", command->name, command->summary);
    fputs("\n\"jobgauge COMMAND --help\" lists a command's options.\n", stream);
}

static bool hand_over(const char *program, char **argv, GError **error)
{
    g_autofree char *path = program_beside(program);
    argv[0] = path;
    execv(path, argv);
    return fail_with(error, "cannot run %s: %s; is it installed?", path, g_strerror(errno));
}

static bool dispatch(char **argv, GError **error)
{
    enum command command = 0;
    while (command < COMMAND_COUNT && strcmp(options_schema.commands[command].name, *argv) != 0)
        command++;
    if (command == COMMAND_COUNT)
        return fail_as(error, ERROR_USAGE, "no command \"%s\"; see jobgauge --help", *argv);
    if (actions[command].program)
        return hand_over(actions[command].program, argv, error);
    struct options options;
    bool done =
        options_load(&options, command, argv, error) && actions[command].run(&options, error);
    options_clear(&options);
    return done;
}

int main(int argc, char **argv)
{
    gpu_monitor_serve_if_child(argv);
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (g_strv_contains((const char *[]){ "--help", "-h", "help", NULL }, argv[1])) {
        if (argc == 2) {
            print_usage(stdout);
            return 0;
        }
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("jobgauge " JOBGAUGE_VERSION);
        return 0;
    }
    g_autoptr(GError) error = NULL;
    return dispatch(argv + 1, &error) ? 0 : error_report(error);
}
