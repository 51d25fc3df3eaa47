/* The NAMD engine: finds its inputs, writes its command and reads its log. */
#include <string.h>

#include "bench/engines/command.h"
#include "bench/files.h"
#include "util/number.h"
#include "util/text.h"

enum { HAS_STRUCTURE = 1, HAS_COORDINATES = 2 };

static bool read_setting(inputs *found, char **words, GError **error)
{
    g_autofree char *keyword = g_ascii_strdown(words[0], -1);
    unsigned gives = g_strv_contains(WORDS("structure", "parmfile", "grotopfile"), keyword)
                         ? HAS_STRUCTURE
                     : g_strv_contains(WORDS("coordinates", "ambercoor", "grocoorfile"), keyword)
                         ? HAS_COORDINATES
                         : 0;
    if (*words[1] != '/' || file_is_regular(words[1]))
        found->seen |= gives;
    if (gives || g_strv_contains(WORDS("parameters", "velocities", "binvelocities",
                                       "bincoordinates", "extendedsystem"),
                                 keyword))
        return inputs_add_reference(found, words[1], error);
    /* These are read only when another setting is on, or may be Tcl's own. */
    if (g_strv_contains(WORDS("source", "consref", "colvarsconfig"), keyword) ||
        (g_str_has_suffix(keyword, "file") && !strstr(keyword, "dcd") && !strstr(keyword, "xst")))
        inputs_add_beside(found, words[1]);
    return true;
}

/* NAME.psf and NAME.pdb are copied too, and are required unless the configuration names others. */
static bool add_companion(inputs *found, const char *ending, unsigned replaced_by, GError **error)
{
    g_autofree char *file = g_strconcat(found->name, ending, NULL);
    return inputs_add_beside(found, file) || found->seen & replaced_by ||
           inputs_require(found, WORDS(ending), error);
}

static bool find_inputs(inputs *found, const char *given, GError **error)
{
    static const char *const endings[] = { ".namd", ".conf", NULL };
    inputs_set_name(found, given, endings);
    return inputs_require(found, endings, error) &&
           inputs_scan(found, found->named->str, read_setting, error) &&
           add_companion(found, ".psf", HAS_STRUCTURE, error) &&
           add_companion(found, ".pdb", HAS_COORDINATES, error);
}

static bool runs_alone(G_GNUC_UNUSED const struct setup *setup)
{
    return true;
}

static void write_command(struct command_line *line)
{
    const struct setup *setup = line->setup;
    bool third = strcasestr(setup->module, "namd/3") || strcasestr(setup->module, "namd3");
    command_add_program(line, third ? "namd3" : "namd2");
    if (!line->launched)
        command_add(line, "+p%d", line->tasks * setup->threads);
    else if (setup->threads > 1) /* one thread of each process communicates */
        command_add(line, "+ppn %d", setup->threads - 1);
    if (setup->inputs)
        command_add(line, "%s", setup->inputs);
    else
        command_add(line, "%s.namd", setup->name);
}

static void read_line(struct engine_log *log, const char *line)
{
    const char *rest;
    if ((rest = text_after(line, "Info: Benchmark time:"))) {
        double speed =
            known_or(number_before(rest, " ns/day"), 1 / number_before(rest, " days/ns"));
        log->engine = &namd_engine;
        log->timed |= known(speed);
        log->ns_per_day = known_or(speed, log->ns_per_day);
        log->cores = known_or(number_before(rest, " CPUs"), log->cores);
    } else if ((rest = text_after(line, "Info: Running on "))) {
        log->cores = number_before(rest, " processors");
    } else if ((rest = text_after(line, "FATAL ERROR: "))) {
        log->engine = &namd_engine;
        if (!*log->failure)
            engine_log_fail(log, rest);
    } else if (text_after(line, "WallClock:")) {
        log->ended = true;
    } else if (text_after(line, "Info: NAMD ") || text_after(line, "Charm++")) {
        log->engine = &namd_engine;
    }
}

const struct engine namd_engine = {
    .name = "namd",
    .title = "NAMD",
    .find_inputs = find_inputs,
    .runs_alone = runs_alone,
    .write_command = write_command,
    .logs = (const char *const[]){ "*out*", "*.o[0-9]*", "*.log", NULL },
    /* The input names the other outputs, and NAMD moves old ones aside by itself. */
    .outputs = (const char *const[]){ "FFTW_NAMD_*.txt", NULL },
    .read_line = read_line,
};
