#include "unit.h"

#include <unistd.h>

#include "settings/settings.h"
#include "util/error.h"
#include "util/number.h"

enum { SERVE, SHOW, RUN };

struct values {
    bool quiet;
    char *name, *format;
    GStrv tags;
    double interval, size, factor;
};

#define ROW(field, kind, takers) #field, SETTING_##kind, offsetof(struct values, field), (takers)

static const struct setting settings[] = {
    { ROW(quiet, FLAG, ~0U), .help = "" },
    { ROW(name, TEXT, ~0U), "NAME", .help = "", .variable = "TEST_SETTINGS_NAME" },
    { ROW(format, CHOICE, 1 << SHOW), "text|json", "text", .help = "" },
    { ROW(tags, LIST, 1 << SERVE), "TAG", .help = "" },
    { ROW(interval, DURATION, 1 << SERVE), "TIME", "10s", "", .minimum = "1s", .maximum = "1h" },
    { ROW(interval, DURATION, 1 << SHOW), "TIME", "2s", .help = "" },
    { "spool-size", SETTING_SIZE, offsetof(struct values, size), 1 << SERVE, "SIZE", .help = "" },
    { ROW(factor, NUMBER, 1 << SERVE), "N", "1", .help = "" },
    { 0 },
};
static const struct settings_command commands[] = { { .help = { .name = "serve" } },
                                                    { .help = { "show", .operands = "[FILE]" } },
                                                    { .help = { "run", .operands = "-- COMMAND" } },
                                                    { .heeds = NULL } };
static const struct settings_schema schema = { settings, commands };

/* The outcome of the latest load. */
static struct values values;
static GStrv operands;
static GError *error;
static char *path;

static void forget(void)
{
    settings_clear(&schema, &values);
    values = (struct values){ 0 };
    g_clear_pointer(&operands, g_strfreev);
    g_clear_error(&error);
}

static bool load(unsigned command, const char *file, const char *arguments)
{
    forget();
    g_free(path);
    int fd = g_file_open_tmp("settings-XXXXXX.conf", &path, NULL);
    assert_int_equal(write(fd, file, strlen(file)), strlen(file));
    close(fd);
    g_setenv("JOBGAUGE_CONFIG", path, TRUE);
    g_autofree char *line = g_strconcat("command ", arguments, NULL);
    g_auto(GStrv) argv = g_strsplit(g_strstrip(line), " ", -1);
    bool loaded = settings_load(&schema, command, argv, &values, &operands, &error);
    unlink(path);
    assert_true(loaded ? !error && operands : error_is(error, ERROR_USAGE));
    return loaded;
}

static void each_command_has_its_defaults(void **state G_GNUC_UNUSED)
{
    assert_true(load(SERVE, "", ""));
    assert_near(values.interval, 10);
    assert_unknown(values.size);
    assert_false(values.quiet);
    assert_null(values.name);
    assert_null(values.format);
    assert_null(operands[0]);
    assert_true(load(SHOW, "", ""));
    assert_near(values.interval, 2);
    assert_string_equal(values.format, "text");
}

static void every_type_is_read_from_arguments(void **state G_GNUC_UNUSED)
{
    assert_true(load(SERVE, "",
                     "--quiet --name=a --name b\xFF --tags x,,y --tags z --interval 1m "
                     "--spool-size 2M --factor -0.5"));
    assert_true(values.quiet);
    assert_string_equal(values.name, "b\xFF");
    g_autofree char *tags = g_strjoinv("+", values.tags);
    assert_string_equal(tags, "x+y+z");
    assert_near(values.interval, 60);
    assert_near(values.size, 2 * MIB);
    assert_near(values.factor, -0.5);
    assert_true(load(SHOW, "", "file --format JSON"));
    assert_string_equal(values.format, "json");
    assert_string_equal(operands[0], "file");
}

static void a_command_to_run_keeps_its_options(void **state G_GNUC_UNUSED)
{
    const char *const lines[] = { "--name a -- ls --quiet -l", "--name a ls --quiet -l" };
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        assert_true(load(RUN, "", lines[i]));
        g_autofree char *command = g_strjoinv(" ", operands);
        assert_string_equal(command, "ls --quiet -l");
        assert_false(values.quiet);
    }
}

static void later_sources_win(void **state G_GNUC_UNUSED)
{
    const char *file = "[serve]\nname = own\n[jobgauge]\nname = common\n";
    assert_true(load(SHOW, file, ""));
    assert_string_equal(values.name, "common");
    assert_true(load(SERVE, file, ""));
    assert_string_equal(values.name, "own");
    g_setenv("TEST_SETTINGS_NAME", "variable", TRUE);
    assert_true(load(SERVE, file, ""));
    assert_string_equal(values.name, "variable");
    assert_true(load(SERVE, file, "--name argument"));
    assert_string_equal(values.name, "argument");
    g_unsetenv("TEST_SETTINGS_NAME");
}

static const char loose_file[] = "\xEF\xBB\xBF# comment\r\n"
                                 "Quiet = yes # comment\r\n"
                                 "name = \"a # b\"\n"
                                 "format = json\n"
                                 "[Serve]\n"
                                 "  spool_size=1K\n"
                                 "--interval = 5s\n"
                                 "tags = a#1, b";

static void a_file_may_be_written_loosely(void **state G_GNUC_UNUSED)
{
    assert_true(load(SERVE, loose_file, ""));
    assert_true(values.quiet);
    assert_string_equal(values.name, "a # b");
    assert_null(values.format);
    assert_near(values.size, KIB);
    assert_near(values.interval, 5);
    assert_string_equal(values.tags[0], "a#1");
    assert_string_equal(values.tags[1], "b");
}

#define NBSP "\u00A0"

static void any_space_is_a_space_outside_quotes(void **state G_GNUC_UNUSED)
{
    assert_true(load(SERVE,
                     NBSP "# it's a comment\n" NBSP "\n" NBSP "[serve]" NBSP "\n"
                          "name" NBSP "=" NBSP "'a" NBSP "\u00E0'" NBSP "# comment\n"
                          "interval\u202F=\u30005s" NBSP "# comment\n"
                          "spool-size\xA0=\xA0 1K\n"
                          "tags = \u00E0," NBSP "b" NBSP,
                     ""));
    assert_string_equal(values.name, "a" NBSP "\u00E0");
    assert_near(values.interval, 5);
    assert_near(values.size, KIB);
    assert_string_equal(values.tags[0], "\u00E0");
    assert_string_equal(values.tags[1], "b");
}

static void a_wrong_argument_is_named(void **state G_GNUC_UNUSED)
{
    const char *const cases[][2] = {
        { "--interval soon", "--interval: \"soon\" is not a duration" },
        { "--interval 1ms", "--interval: 1ms is below the minimum of 1s" },
        { "--interval 2h", "--interval: 2h is above the maximum of 1h" },
        { "--factor nan", "--factor: \"nan\" is not a number" },
        { "--format json", "--format; see jobgauge serve --help" },
        { "--name", "--name" },
        { "extra", "unexpected argument \"extra\"" },
        { "--config /nonexistent/a.conf", "/nonexistent/a.conf" },
        { "--config /dev/zero", "at most 1 MiB" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_false(load(SERVE, "", cases[i][0]));
        assert_contains(error->message, cases[i][1]);
    }
}

static void a_wrong_setting_names_its_file_and_key(void **state G_GNUC_UNUSED)
{
    const char *const cases[][2] = {
        { "intervall = 5s", "intervall: no such setting" },
        { "quiet = perhaps", "quiet: \"perhaps\" is neither" },
        { "[show]\nformat = xml", "format: \"xml\" is not one of text, json" },
        { "[show]\ntags = a", "tags: no such setting in [show]" },
        { "[server]\n", "[server]: no such section" },
        { "just words", "just words" },
        { "tags = \"a\", \"b\"", "tags: there is more after the closing quote" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_false(load(SERVE, cases[i][0], ""));
        assert_contains(error->message, path);
        assert_contains(error->message, cases[i][1]);
    }
}

static void a_damaged_file_is_read_within_bounds_or_refused(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    for (int i = 0; i < 3000; i++) {
        g_autofree char *file = mutated(random, loose_file);
        if (load(SERVE, file, ""))
            assert_true(values.interval >= 1 && values.interval <= 3600);
        else
            assert_contains(error->message, path);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_command_has_its_defaults),
        cmocka_unit_test(every_type_is_read_from_arguments),
        cmocka_unit_test(a_command_to_run_keeps_its_options),
        cmocka_unit_test(later_sources_win),
        cmocka_unit_test(a_file_may_be_written_loosely),
        cmocka_unit_test(any_space_is_a_space_outside_quotes),
        cmocka_unit_test(a_wrong_argument_is_named),
        cmocka_unit_test(a_wrong_setting_names_its_file_and_key),
        cmocka_unit_test(a_damaged_file_is_read_within_bounds_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
