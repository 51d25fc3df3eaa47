/* The engines' log readers, and the quoting of the engines' commands. */
#include "unit.h"

#include <unistd.h>

#include "bench/engines/command.h"
#include "bench/engines/engine.h"

static const struct sample {
    const struct engine *engine;
    double ns_per_day, cores;
    const char *text;
} samples[] = {
    { &gromacs_engine, 52.5, 64,
      "Running on 2 nodes with total 64 cores, 128 logical cores\n"
      "  (Mnbf/s) (MFlops) (ns/day) (hour/ns)\nPerformance: 0.000 337.4 52.500 0.457\n" },
    { &gromacs_engine, 118.5, 8,
      "Running on 1 node with total 8 cores, 16 processing units\n"
      "  (ns/day) (hour/ns)\nPerformance: 7.000 3.429\n"
      "  (ns/day) (hour/ns) (ms/step) (Matom*steps/s)\nPerformance: 118.500 0.203 1.456 58.266\n" },
    { &namd_engine, 4, 16,
      "Info: Benchmark time: 16 CPUs 0.2 s/step 2.5 days/ns 498 MB memory\n"
      "Info: Benchmark time: 16 CPUs 0.02 s/step 0.25 days/ns 498 MB memory\n" },
    { &namd_engine, 6.25, 4, "Info: Benchmark time: 4 CPUs 0.02 s/step 6.25 ns/day 0 MB memory\n" },
    { &lammps_engine, 1.25, 2,
      "LAMMPS (2 Aug 2023)\nLoop time of 6.1 on 2 procs for 100 steps with 7200 atoms\n"
      "Performance: 1.250 ns/day, 19.2 hours/ns, 14.9 timesteps/s, 107.3 katom-step/s\n" },
    { &amber_engine, 22.5, 32,
      "| Running AMBER/MPI version on   32 nodes\n|  Average timings for last 1000 steps:\n"
      "|    ns/day =  21.00   seconds/ns = 4114.29\n|  Average timings for all steps:\n"
      "|    ns/day =  22.50   seconds/ns = 3840.00\n" },
};

static struct engine_log read_text(const char *text, size_t length)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], text, length), length);
    close(ends[1]);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", ends[0]);
    struct engine_log log;
    assert_true(engine_log_read(&log, path, NULL, NULL));
    close(ends[0]);
    return log;
}

static void each_engine_is_recognised(G_GNUC_UNUSED void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        struct engine_log log = read_text(samples[i].text, strlen(samples[i].text));
        assert_ptr_equal(log.engine, samples[i].engine);
        assert_near(log.ns_per_day, samples[i].ns_per_day);
        assert_near(log.cores, samples[i].cores);
    }
}

static void a_log_cut_anywhere_gives_no_part_of_a_number(G_GNUC_UNUSED void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++)
        for (size_t length = 0; length < strlen(samples[i].text); length++) {
            double speed = read_text(samples[i].text, length).ns_per_day;
            /* 7 and 0.4 are those of earlier, whole lines. */
            if (!isnan(speed) && speed != 7 && speed != 0.4)
                assert_near(speed, samples[i].ns_per_day);
        }
}

static void failures_keep_the_engines_words(G_GNUC_UNUSED void **state)
{
    static const char *const texts[] = {
        "Fatal error:\nToo many\natoms\n\nFor more information\n",
        "Info: NAMD 3.0\nFATAL ERROR: Too many atoms\nFATAL ERROR: and again\n",
        "LAMMPS (2 Aug 2023)\nERROR on proc 3: Too many atoms\n",
        "   Amber 24 PMEMD   2024\n| ERROR:   Too many atoms\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        struct engine_log log = read_text(texts[i], strlen(texts[i]));
        assert_ptr_equal(log.engine, engine_list[i]);
        assert_string_equal(log.failure, "Too many atoms");
    }
}

static void damaged_logs_give_a_positive_number_or_none(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (size_t round = 0; round < 5000; round++) {
        g_autofree char *text = mutated(random, samples[round % G_N_ELEMENTS(samples)].text);
        struct engine_log log = read_text(text, strlen(text));
        assert_true(isnan(log.ns_per_day) || log.ns_per_day > 0);
        assert_true(isnan(log.cores) || log.cores > 0);
    }
}

static void a_quoted_word_reads_back_as_itself(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (int round = 0; round < 5000; round++) {
        g_autofree char *word = mutated(random, round % 2 ? "-plain_word.1" : "a'b $(c) `d`");
        g_autofree char *quoted = shell_word(word);
        g_auto(GStrv) words = NULL;
        assert_true(g_shell_parse_argv(quoted, NULL, &words, NULL));
        assert_string_equal(words[0], word);
        assert_null(words[1]);
        if (check_plain_word("name", word, false, NULL))
            assert_null(strpbrk(word, " \n'\"\\$`;*[]()/"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_engine_is_recognised),
        cmocka_unit_test(a_log_cut_anywhere_gives_no_part_of_a_number),
        cmocka_unit_test(failures_keep_the_engines_words),
        cmocka_unit_test(damaged_logs_give_a_positive_number_or_none),
        cmocka_unit_test(a_quoted_word_reads_back_as_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
