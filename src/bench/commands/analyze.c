/* "bench analyze": prints the results and the best sizes, and can write a production job script. */
#include <string.h>

#include "bench/arguments.h"
#include "bench/commands/commands.h"
#include "bench/files.h"
#include "bench/hosts/script.h"
#include "bench/results.h"
#include "bench/view/report.h"
#include "util/error.h"
#include "util/log.h"
#include "util/number.h"
#include "util/program.h"

#define MOST_HOURS (24 * 365)

struct given {
    char *directory, *csv, *hub, *efficiency, *script, *choice, *hours;
    GStrv logs;
    gboolean json;
};

struct criteria {
    double least_efficiency;
    enum choice choice;
    int hours;
};

/* 0.7, 70 and 70% are the same. */
static bool read_efficiency(const char *text, double *ratio, GError **error)
{
    char *end;
    double number = g_ascii_strtod(text, &end);
    *ratio = *end || number > 1 ? number / 100 : number;
    return ((!*end || strcmp(end, "%") == 0) && *ratio > 0 && *ratio <= 1) ||
           fail_as(error, ERROR_USAGE, "--min-efficiency takes a part such as 70%%, not \"%s\"",
                   text);
}

static bool read_criteria(const struct given *given, struct criteria *criteria, GError **error)
{
    *criteria = (struct criteria){ .hours = 24 };
    const char *choice = given->choice ?: choice_names[CHOICE_EFFICIENT];
    while (criteria->choice < CHOICE_COUNT && strcmp(choice_names[criteria->choice], choice) != 0)
        criteria->choice++;
    if (criteria->choice == CHOICE_COUNT)
        return fail_as(error, ERROR_USAGE, "--choose takes fastest, cheapest or efficient");
    if ((given->choice || given->hours) && !given->script)
        return fail_as(error, ERROR_USAGE, "--choose and --hours go with --job-script FILE");
    return read_efficiency(given->efficiency ?: "70%", &criteria->least_efficiency, error) &&
           argument_integer("hours", given->hours, 1, MOST_HOURS, &criteria->hours, error);
}

/* MDBenchmark 1 and 2 did not record ranks and threads: they ran one rank on each core. */
static struct setup production_setup(const benchmark *chosen, const host *on, int hours)
{
    struct setup setup = chosen->setup;
    setup.time = hours * 60 - SPARE_MINUTES;
    if (!setup.ranks) {
        double cores = known_or(chosen->cores / setup.nodes, on->facts.physical_cores);
        setup.ranks = (int)CLAMP(cores, 1, 4096);
    }
    setup.threads = MAX(setup.threads, 1);
    setup.multidir = MAX(setup.multidir, 1);
    if (setup.gpu && !setup.gpus)
        setup.gpus = on->facts.gpus;
    return setup;
}

static bool write_production_script(const GArray *all_choices, const struct criteria *criteria,
                                    const char *path, GError **error)
{
    if (all_choices->len != 1)
        return fail_with(error, "no job script is written: %s",
                         all_choices->len ? "there are several inputs or hosts; name one with -d"
                                          : "no benchmark has a result yet");
    const benchmark *chosen =
        g_array_index(all_choices, struct choices, 0).best[criteria->choice]->first;
    g_autoptr(host) on = host_load(chosen->setup.host ?: "", error);
    if (!on)
        return false;
    struct setup setup = production_setup(chosen, on, criteria->hours);
    g_autofree char *script = script_render(on, &setup, true, error);
    if (!script || !file_save(path, script, error))
        return false;
    g_autofree char *description = setup_describe(&setup);
    log_info("wrote %s for %s and %d hour%s; submit it from the folder of the input", path,
             description, criteria->hours, plural(criteria->hours));
    return true;
}

static bool save_csv(const GPtrArray *benchmarks, const char *name, GError **error)
{
    g_autofree char *path = g_strconcat(name, g_str_has_suffix(name, ".csv") ? "" : ".csv", NULL);
    g_autoptr(GString) text = results_csv(benchmarks);
    if (!file_save(path, text->str, error))
        return false;
    log_info("wrote %s", path);
    return true;
}

static json_t *chosen_as(const benchmark *one, const GArray *all_choices)
{
    json_t *names = json_array();
    for (unsigned i = 0; i < all_choices->len && one->state == STATE_FINISHED; i++)
        for (int choice = 0; choice < CHOICE_COUNT; choice++) {
            const benchmark *best =
                g_array_index(all_choices, struct choices, i).best[choice]->first;
            if (setup_compare(&best->setup, &one->setup) == 0)
                json_array_append_new(names, json_string(choice_names[choice]));
        }
    return names;
}

static void write_json(const GPtrArray *benchmarks, const GArray *all_choices, GString *out)
{
    for (unsigned i = 0; i < benchmarks->len; i++) {
        json_t *row = result_json(benchmarks->pdata[i]);
        json_object_set_new(row, "chosen", chosen_as(benchmarks->pdata[i], all_choices));
        g_string_append(out, i ? ",\n " : "[");
        json_append(out, row, 0);
    }
    g_string_append(out, "]\n");
}

static bool analyze(const struct given *given, GError **error)
{
    if (given->logs && (given->directory || given->csv || given->script))
        return fail_as(error, ERROR_USAGE,
                       "log files go with none of -d, --save-csv, --job-script");
    if (given->logs)
        return analyze_logs(given->logs, given->json, error);
    struct criteria criteria;
    g_auto(results) found = { 0 };
    if (!read_criteria(given, &criteria, error) ||
        !results_read(&found, given->directory, given->hub, error))
        return false;
    g_autoptr(GArray) choices = scaling_choose(found.configurations, criteria.least_efficiency);
    g_autoptr(GString) out = g_string_new(NULL);
    if (given->json) {
        write_json(found.benchmarks, choices, out);
    } else {
        report_write_table(found.benchmarks, out);
        report_write_reasons(found.benchmarks, out);
        report_write_choices(choices, criteria.least_efficiency, out);
    }
    /* The CSV is saved first, so that it is written even if a reader closes the pipe early. */
    return (!given->csv || save_csv(found.benchmarks, given->csv, error)) &&
           program_print(out, error) &&
           (!given->script || write_production_script(choices, &criteria, given->script, error));
}

const struct command_help bench_analyze_help = {
    "bench analyze", "[LOG...]", "Show speed, efficiency and cost, and what to choose",
    "--job-script production.job\n"
    "run1/md.log",
    "directory save-csv job-script"
};

bool bench_analyze(char **argv, GError **error)
{
    struct given g = { 0 };
    const GOptionEntry entries[] = {
        DIRECTORY_ARGUMENT(&g.directory),
        TEXT_ARGUMENT("save-csv", 's', &g.csv, "FILE", "Also write the results as CSV"),
        FLAG_ARGUMENT("json", 0, &g.json, "Print JSON"),
        TEXT_ARGUMENT("min-efficiency", 0, &g.efficiency, "PART", "What is still efficient (70%)"),
        TEXT_ARGUMENT("job-script", 0, &g.script, "FILE", "Write a production job script"),
        TEXT_ARGUMENT("choose", 0, &g.choice, "WHICH",
                      "For it: fastest, cheapest or efficient (efficient)"),
        TEXT_ARGUMENT("hours", 0, &g.hours, "N", "Its wall limit (24)"),
        TEXT_ARGUMENT("hub", 0, &g.hub, "URL", "Ask this hub what jobs on several nodes used"),
        LIST_ARGUMENT(G_OPTION_REMAINING, 0, &g.logs, "[LOG...]", NULL),
        { NULL },
    };
    bool done = arguments_parse(argv, &bench_analyze_help, entries, error) && analyze(&g, error);
    arguments_clear(entries);
    return done;
}
