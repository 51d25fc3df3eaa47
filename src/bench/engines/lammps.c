/* The LAMMPS engine: finds its inputs, writes its command and reads its log. */
#include <string.h>

#include "bench/engines/command.h"
#include "bench/files.h"
#include "util/error.h"
#include "util/text.h"

/* LAMMPS takes a time limit only from its input, so this one sets it and includes the user's. */
#define TIMED_INPUT "bench.timer"
#define INCLUDE_LIMIT 200

static bool read_command(inputs *found, char **words, GError **error)
{
    if (strcmp(words[0], "include") == 0) {
        if (g_hash_table_contains(found->sources, words[1]))
            return true;
        if (g_hash_table_size(found->sources) > INCLUDE_LIMIT)
            return fail_as(error, ERROR_TOO_LARGE, "the input needs over %d files", INCLUDE_LIMIT);
        return inputs_add_beside(found, words[1])
                   ? inputs_scan(found, words[1], read_command, error)
                   : inputs_add_reference(found, words[1], error);
    }
    if (strcmp(words[0], "read_data") == 0 || strcmp(words[0], "read_restart") == 0)
        return inputs_add_reference(found, words[1], error);
    /* Any argument of these may be a file. A missing one may be a potential that LAMMPS ships. */
    if (g_str_has_suffix(words[0], "_coeff") || strcmp(words[0], "molecule") == 0 ||
        strcmp(words[0], "pair_style") == 0)
        for (char **word = words + 1; *word; word++)
            if (g_ascii_isalpha(**word) || strchr(*word, '/'))
                inputs_add_beside(found, *word);
    return true;
}

static bool find_inputs(inputs *found, const char *given, GError **error)
{
    static const char *const endings[] = { ".in", ".lmp", ".lammps", NULL };
    inputs_set_name(found, given,
                    g_str_has_prefix(text_last_component(given), "in.") ? (const char *[]){ NULL }
                                                                        : endings);
    g_autofree char *prefixed = g_strconcat("in.", found->name, NULL);
    if (inputs_add_beside(found, text_last_component(given)))
        g_string_assign(found->named, text_last_component(given));
    else if (inputs_add_beside(found, prefixed))
        g_string_assign(found->named, prefixed);
    else if (!inputs_require(found, endings, error))
        return false;
    return inputs_scan(found, found->named->str, read_command, error);
}

static bool prepare(const struct setup *setup, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, TIMED_INPUT, NULL);
    g_autofree char *text = g_strdup_printf("timer timeout %d:%02d:00\ninclude %s\n",
                                            setup->time / 60, setup->time % 60, setup->inputs);
    return file_write(path, text, -1, error);
}

static void write_command(struct command_line *line)
{
    const struct setup *setup = line->setup;
    command_add_program(line, "lmp");
    if (setup->gpu && !command_user_gave(line, "-sf") && !command_user_gave(line, "-suffix")) {
        command_add(line, "-k on g %d", MAX(setup->gpus, 1));
        command_add(line, "-sf kk");
    }
    command_add(line, "-in %s", line->production ? setup->inputs ?: setup->name : TIMED_INPUT);
}

static void read_line(struct engine_log *log, const char *line)
{
    const char *rest;
    if ((rest = text_after(line, "Loop time of "))) {
        log->engine = &lammps_engine;
        log->timed = true;
        log->cores = number_before(rest, " procs");
    } else if ((rest = text_after(line, "Performance:")) && strstr(rest, " timesteps/s")) {
        log->engine = &lammps_engine;
        log->timed = true;
        log->ns_per_day = number_before(rest, " ns/day");
        log->steps_per_second = number_before(rest, " timesteps/s");
    } else if (text_after(line, "ERROR") && (rest = strstr(line, ": "))) {
        if (!*log->failure)
            engine_log_fail(log, rest + 2);
    } else if (text_after(line, "Total wall time:")) {
        log->ended = true;
    } else if (text_after(line, "LAMMPS (")) {
        log->engine = &lammps_engine;
    }
}

const struct engine lammps_engine = {
    .name = "lammps",
    .title = "LAMMPS",
    .rank_per_gpu = true,
    .find_inputs = find_inputs,
    .prepare = prepare,
    .write_command = write_command,
    /* The input may send the log elsewhere halfway; standard output has all of it. */
    .logs = (const char *const[]){ "*.out.*", "*.o[0-9]*", "log.lammps", "*log*", NULL },
    .outputs = (const char *const[]){ "log.lammps", "log.cite", NULL },
    .read_line = read_line,
};
