/* The AMBER engine: finds its inputs, writes its command and reads its log. */
#include <string.h>

#include "bench/engines/command.h"
#include "util/number.h"
#include "util/text.h"

static bool find_inputs(inputs *found, const char *given, GError **error)
{
    static const char *const control[] = { ".mdin", ".in", NULL };
    static const char *const topology[] = { ".prmtop", ".parm7", ".top", NULL };
    static const char *const start[] = { ".inpcrd", ".rst7", ".ncrst", ".rst", ".crd", NULL };
    inputs_set_name(found, given, control);
    return inputs_require(found, control, error) && inputs_require(found, topology, error) &&
           inputs_require(found, start, error);
}

static void write_command(struct command_line *line)
{
    static const char *const programs[2][2] = { { "pmemd", "pmemd.MPI" },
                                                { "pmemd.cuda", "pmemd.cuda.MPI" } };
    const struct setup *setup = line->setup;
    command_add_program(line, programs[setup->gpu][line->tasks > 1]);
    command_add(line, "-O");
    g_auto(GStrv) files = g_strsplit(setup->inputs ?: "", " ", 3);
    for (int i = 0; files[i]; i++)
        command_add(line, "-%c %s", "ipc"[i], files[i]);
    command_add(line, "-o %s.mdout", setup->name);
}

enum { IN_TEXT, IN_AVERAGE_OF_ALL };

static void read_line(struct engine_log *log, const char *line)
{
    const char *rest;
    line += strspn(line, "| ");
    if ((rest = text_after(line, "Average timings for "))) {
        log->engine = &amber_engine;
        log->state = text_after(rest, "all steps") ? IN_AVERAGE_OF_ALL : IN_TEXT;
    } else if (log->state == IN_AVERAGE_OF_ALL && (rest = text_after(line, "ns/day ="))) {
        log->ns_per_day = number_before(rest, " seconds/ns");
        log->timed = log->ended = known(log->ns_per_day);
    } else if ((rest = text_after(line, "Running AMBER/MPI version on"))) {
        log->engine = &amber_engine;
        log->cores = number_at(rest, 0);
    } else if ((rest = text_after(line, "ERROR:") ?: text_after(line, "Error:"))) {
        if (!*log->failure)
            engine_log_fail(log, rest + strspn(rest, " "));
    } else if (text_after(line, "Amber ") && (strstr(line, "SANDER") || strstr(line, "PMEMD"))) {
        log->engine = &amber_engine;
    }
}

const struct engine amber_engine = {
    .name = "amber",
    .title = "AMBER",
    .rank_per_gpu = true,
    .find_inputs = find_inputs,
    .write_command = write_command,
    .logs = (const char *const[]){ "@.mdout", "*mdout", "*.out", NULL },
    .outputs = (const char *const[]){ "@.mdout", "mdinfo", "mdcrd", "mden", "mdvel", "restrt",
                                      "logfile", NULL },
    .read_line = read_line,
};
