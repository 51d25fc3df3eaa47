/* The GROMACS engine: finds its inputs, writes its command and reads its log. */
#include <string.h>

#include "bench/engines/command.h"
#include "util/number.h"
#include "util/text.h"

static bool find_inputs(inputs *found, const char *given, GError **error)
{
    static const char *const endings[] = { ".tpr", NULL };
    inputs_set_name(found, given, endings);
    return inputs_require(found, endings, error);
}

/* Thread-MPI needs no launcher, but it cannot run -multidir, and an MPI build lacks it. */
static bool runs_alone(const struct setup *setup)
{
    return setup->multidir <= 1 &&
           !(setup->executable && strstr(text_last_component(setup->executable), "_mpi"));
}

static void add_offload(struct command_line *line)
{
    static const char *const parts[] = { "pme", "bonded", "update" };
    const struct setup *setup = line->setup;
    command_add(line, "-nb gpu");
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        command_add(line, "-%s %s", parts[i], strstr(setup->offload, parts[i]) ? "gpu" : "cpu");
    if (strstr(setup->offload, "pme") && line->tasks > setup->multidir)
        command_add(line, "-npme 1");
}

static void write_command(struct command_line *line)
{
    const struct setup *setup = line->setup;
    const char *program = command_add_program(line, line->launched ? "gmx_mpi" : "gmx");
    if (!strstr(text_last_component(program), "mdrun"))
        command_add(line, "mdrun");
    if (!line->launched && runs_alone(setup))
        command_add(line, "-ntmpi %d", line->tasks);
    command_add(line, "-ntomp %d", setup->threads);
    command_add(line, "-deffnm %s", setup->name);
    command_add(line, "-maxh %g", setup->time / 60.0);
    if (line->production) {
        command_add(line, "-cpi %s.cpt", setup->name);
    } else {
        if (!command_user_gave(line, "-resetstep") && !command_user_gave(line, "-noresethway"))
            command_add(line, "-resethway");
        if (!command_user_gave(line, "-confout"))
            command_add(line, "-noconfout");
    }
    /* Left alone, mdrun uses any GPU that it finds. */
    if (!setup->gpu)
        command_add(line, "-nb cpu");
    else if (setup->offload)
        add_offload(line);
    g_autofree char *multidir = command_multidir(setup);
    command_add(line, "%s", multidir);
}

/* log->state is one of these or, after the timing table's headings, the ns/day column's number. */
enum { IN_ERROR = -2, OTHER_UNIT = -1, IN_TEXT = 0 };

static void read_performance(struct engine_log *log, const char *numbers)
{
    /* hour/ns always follows ns/day, so a further number shows that ns/day was not cut off. */
    int count = 0;
    for (const char *at = numbers; *at; at++)
        count += *at == '.';
    bool whole = log->state > 0 && count > log->state;
    if (!whole && log->state != OTHER_UNIT)
        return;
    log->ns_per_day = whole ? number_at(numbers, log->state - 1) : UNKNOWN;
    log->timed = log->ended = true;
    *log->failure = '\0';
}

static int read_headings(const char *line)
{
    const char *column = strstr(line, "(ns/day)");
    if (!column)
        return strstr(line, "(steps/hour)") ? OTHER_UNIT : IN_TEXT;
    int number = 0;
    for (const char *at = line; at <= column; at++)
        number += *at == '(';
    return number;
}

static bool opens_error(const char *line)
{
    static const char *const openings[] = { "Fatal error:",
                                            "Error in user input:",
                                            "Inconsistency in user input:",
                                            "Feature not implemented:",
                                            "File input/output error:",
                                            "Assertion failed:",
                                            "Range checking error:",
                                            NULL };
    return g_ascii_isupper(*line) && g_strv_contains(openings, line);
}

static void read_line(struct engine_log *log, const char *line)
{
    const char *rest;
    if (log->state == IN_ERROR) {
        if ((!*line && *log->failure) || text_after(line, "For more information") ||
            text_after(line, "-----"))
            log->state = IN_TEXT;
        else
            engine_log_fail(log, line);
    } else if (opens_error(line)) {
        log->engine = &gromacs_engine;
        log->state = IN_ERROR;
        *log->failure = '\0';
    } else if (*line == '(') {
        log->state = read_headings(line);
        if (log->state != IN_TEXT)
            log->engine = &gromacs_engine;
    } else if ((rest = text_after(line, "Performance:"))) {
        read_performance(log, rest);
    } else if (text_after(line, "Running on ") && (rest = strstr(line, " with total "))) {
        log->engine = &gromacs_engine;
        log->cores = number_before(rest, " cores");
        log->without_gpu |= strstr(rest, " 0 compatible GPU") != NULL;
    } else if (text_after(line, "GPU support:")) {
        log->without_gpu = strstr(line, "disabled") != NULL;
    } else if (text_after(line, "Received the ") && strstr(line, " signal")) {
        log->cut_short = true;
    } else if (text_after(line, "Finished mdrun")) {
        log->timed = log->ended = true;
    } else if (text_after(line, ":-) G") || text_after(line, "GROMACS:") ||
               text_after(line, "Log file opened on")) {
        log->engine = &gromacs_engine;
    }
}

const struct engine gromacs_engine = {
    .name = "gromacs",
    .title = "GROMACS",
    .multidir = true,
    .offload = true,
    .find_inputs = find_inputs,
    .runs_alone = runs_alone,
    .write_command = write_command,
    .benchmark_flags = "[ \\t]+-(resethway|noconfout|(resetstep|nsteps)[ \\t]+\\S+)(?!\\S)",
    .logs = (const char *const[]){ "@.log", "[!#.]*log*", NULL },
    .outputs = (const char *const[]){ "@.log", "@.edr", "@.xtc", "@.trr", "@.cpt", "@_prev.cpt",
                                      "@_step[0-9]*.cpt", "#@.*.[0-9]*#", "step[0-9]*[bc].pdb",
                                      "step[0-9]*[bc]_n[0-9]*.pdb", NULL },
    .read_line = read_line,
};
