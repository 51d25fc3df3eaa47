#include "unit.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "util/child.h"
#include "util/error.h"
#include "util/loop.h"
#include "util/workers.h"

#define PATIENT 60

static GString *shell(const char *script, struct child_command command, GError **error)
{
    const char *argv[] = { "sh", "-c", script, NULL };
    command.argv = argv;
    command.deadline = command.deadline > 0 ? command.deadline : PATIENT;
    return child_run(&command, error);
}

static void assert_prints(const char *script, struct child_command command, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) output = shell(script, command, &error);
    assert_string_equal(output ? output->str : error->message, expected);
}

static void assert_fails(const char *script, struct child_command command, enum error_code code,
                         const char *message)
{
    g_autoptr(GError) error = NULL;
    assert_null(shell(script, command, &error));
    assert_string_equal(error->message, message);
    assert_true(error_is(error, code));
}

static const struct child_command usual = { 0 };

static void output_is_returned_without_complaints(void **state G_GNUC_UNUSED)
{
    assert_prints("echo out; echo noise >&2", usual, "out\n");
    assert_prints("cat", usual, "");
    assert_prints("head -c 1000000 /dev/zero >&2; echo done", usual, "done\n");
}

static void variables_are_set_and_unset(void **state G_GNUC_UNUSED)
{
    g_setenv("KEPT", "1", TRUE);
    g_setenv("DROPPED", "2", TRUE);
    const char *variables[] = { "ADDED=a=b", "DROPPED", NULL };
    assert_prints("echo $KEPT ${DROPPED-gone} $ADDED",
                  (struct child_command){ .variables = variables }, "1 gone a=b\n");
}

static void a_failure_names_its_cause(void **state G_GNUC_UNUSED)
{
    const struct child_command lenient = { .any_status = true };
    assert_fails("echo first >&2; echo second >&2; exit 3", usual, ERROR_FAILED,
                 "sh ended with status 3: first");
    assert_fails("echo said; exit 1", usual, ERROR_FAILED, "sh ended with status 1: said");
    assert_fails("exit 1", lenient, ERROR_FAILED, "sh ended with status 1");
    assert_prints("echo said; exit 1", lenient, "said\n");

    g_autoptr(GError) error = NULL;
    const char *argv[] = { "/nonexistent/program", NULL };
    assert_null(child_run(&(struct child_command){ argv, .deadline = PATIENT }, &error));
    assert_true(error_is(error, ERROR_NOT_FOUND));
    assert_contains(error->message, argv[0]);
}

static void an_ignored_signal_is_not_passed_on(void **state G_GNUC_UNUSED)
{
    signal(SIGPIPE, SIG_IGN);
    assert_fails("kill -PIPE $$", usual, ERROR_FAILED, "sh was killed by signal 13");
}

/* A supervisor may start us so, and the kernel then keeps no exit status. */
static void a_failure_shows_though_sigchld_was_ignored(void **state G_GNUC_UNUSED)
{
    signal(SIGCHLD, SIG_IGN);
    assert_fails("echo half; exit 1", usual, ERROR_FAILED, "sh ended with status 1: half");
}

static void wait_until_not_stuck(void)
{
    while (child_is_stuck("sh"))
        g_usleep(1000);
}

static void output_has_a_limit(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) output = shell("head -c 16777216 /dev/zero", usual, NULL);
    assert_int_equal(output->len, CHILD_OUTPUT_LIMIT);
    assert_fails("exec cat /dev/zero", usual, ERROR_TOO_LARGE,
                 "sh printed more than the limit of 16 MiB");
    wait_until_not_stuck();
}

static void the_deadline_ends_the_whole_group(void **state G_GNUC_UNUSED)
{
    const char *const scripts[] = { "sleep 600 & sleep 600", "sleep 600 &",
                                    "trap '' TERM; exec >&- 2>&-; sleep 600" };
    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++) {
        /* Every descendant inherits this pipe, so it ends when the last of them has. */
        int signal_detector[2];
        assert_int_equal(pipe(signal_detector), 0);
        assert_fails(scripts[i], (struct child_command){ .deadline = 0.1 }, ERROR_TIMEOUT,
                     "sh gave no answer in 0.1 s");
        close(signal_detector[1]);
        char byte;
        assert_int_equal(read(signal_detector[0], &byte, 1), 0);
        close(signal_detector[0]);
        wait_until_not_stuck();
    }
}

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void no_descriptor_is_left_open(void **state G_GNUC_UNUSED)
{
    int before = open_descriptors();
    a_failure_names_its_cause(NULL);
    the_deadline_ends_the_whole_group(NULL);
    assert_int_equal(open_descriptors(), before);
}

struct long_run {
    int started, ended;
};

static void sleep_long(void *task)
{
    struct long_run *run = task;
    g_atomic_int_set(&run->started, 1);
    G_GNUC_UNUSED g_autoptr(GString) output =
        shell("sleep 600", (struct child_command){ .deadline = 600 }, NULL);
    g_atomic_int_set(&run->ended, 1);
}

static void freeing_a_pool_ends_only_its_own_commands(void **state G_GNUC_UNUSED)
{
    static const struct task_type type = { .run = sleep_long };
    static struct long_run run;
    g_autoptr(event_base) base = loop_new();
    struct workers *workers = workers_new(base);
    workers_submit(workers, &type, &run);
    while (!g_atomic_int_get(&run.started))
        g_usleep(1000);
    workers_free(workers);
    for (int waited = 0; waited < PATIENT * 1000 && !g_atomic_int_get(&run.ended); waited++)
        g_usleep(1000);
    assert_true(g_atomic_int_get(&run.ended));
    wait_until_not_stuck();
    assert_prints("echo later", usual, "later\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_is_returned_without_complaints),
        cmocka_unit_test(variables_are_set_and_unset),
        cmocka_unit_test(a_failure_names_its_cause),
        cmocka_unit_test(an_ignored_signal_is_not_passed_on),
        cmocka_unit_test(a_failure_shows_though_sigchld_was_ignored),
        cmocka_unit_test(output_has_a_limit),
        cmocka_unit_test(the_deadline_ends_the_whole_group),
        cmocka_unit_test(no_descriptor_is_left_open),
        cmocka_unit_test(freeing_a_pool_ends_only_its_own_commands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
