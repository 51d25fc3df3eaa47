#include "unit.h"

#include <pthread.h>
#include <signal.h>

#include "util/loop.h"
#include "util/workers.h"

struct tally {
    pthread_t loop_thread;
    struct workers *workers;
    int ran, done, freed, misplaced; /* atomic */
    int gate_open;                   /* atomic */
};

static void run(void *task)
{
    struct tally *tally = task;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    if (pthread_equal(pthread_self(), tally->loop_thread) || !sigismember(&blocked, SIGTERM))
        g_atomic_int_inc(&tally->misplaced);
    g_atomic_int_inc(&tally->ran);
}

static void wait_for(const int *counter, int value)
{
    while (g_atomic_int_get(counter) < value)
        g_usleep(1000);
}

static void run_until_gate_opens(void *task)
{
    run(task);
    wait_for(&((struct tally *)task)->gate_open, 1);
}

static void done(void *task)
{
    struct tally *tally = task;
    if (!pthread_equal(pthread_self(), tally->loop_thread))
        g_atomic_int_inc(&tally->misplaced);
    g_atomic_int_inc(&tally->done);
}

static void release(void *task)
{
    g_atomic_int_inc(&((struct tally *)task)->freed);
}

static const struct task_type quick = { run, done, release };
static const struct task_type stuck = { run_until_gate_opens, done, release };

static void loop_until(event_base *base, const int *counter, int value)
{
    while (g_atomic_int_get(counter) < value)
        event_base_loop(base, EVLOOP_ONCE);
}

static void tasks_run_on_workers_and_end_on_the_loop(void **state G_GNUC_UNUSED)
{
    g_autoptr(event_base) base = loop_new();
    struct tally tally = { pthread_self(), .workers = workers_new(base) };
    workers_submit(tally.workers, &(const struct task_type){ .run = run }, &tally);
    for (int i = 0; i < 1000; i++)
        workers_submit(tally.workers, &quick, &tally);
    assert_int_equal(tally.done, 0);
    loop_until(base, &tally.freed, 1000);
    wait_for(&tally.ran, 1001);
    workers_free(tally.workers);
    assert_int_equal(tally.done, 1000);
    assert_int_equal(tally.misplaced, 0);
}

static void submit_another(void *task)
{
    done(task);
    workers_submit(((struct tally *)task)->workers, &quick, task);
}

static void a_finished_task_may_submit_the_next(void **state G_GNUC_UNUSED)
{
    g_autoptr(event_base) base = loop_new();
    struct tally tally = { pthread_self(), .workers = workers_new(base) };
    workers_submit(tally.workers, &(const struct task_type){ run, submit_another, NULL }, &tally);
    loop_until(base, &tally.done, 2);
    workers_free(tally.workers);
    assert_int_equal(tally.ran, 2);
}

static void stuck_tasks_do_not_hold_up_others(void **state G_GNUC_UNUSED)
{
    g_autoptr(event_base) base = loop_new();
    struct tally tally = { pthread_self(), .workers = workers_new(base) };
    for (int i = 0; i < 3; i++)
        workers_submit(tally.workers, &stuck, &tally);
    workers_submit(tally.workers, &quick, &tally);
    loop_until(base, &tally.done, 1);
    assert_int_equal(tally.done, 1);
    g_atomic_int_set(&tally.gate_open, 1);
    loop_until(base, &tally.freed, 4);
    workers_free(tally.workers);
    assert_int_equal(tally.done, 4);
}

static void freeing_leaves_a_stuck_task_behind(void **state G_GNUC_UNUSED)
{
    event_base *base = loop_new();
    struct tally tally = { pthread_self(), .workers = workers_new(base) };
    workers_submit(tally.workers, &quick, &tally);
    workers_submit(tally.workers, &stuck, &tally);
    workers_submit(tally.workers, &quick, &tally);
    wait_for(&tally.ran, 2);
    workers_free(tally.workers);
    event_base_free(base);
    assert_int_equal(g_atomic_int_get(&tally.freed), 2);

    g_atomic_int_set(&tally.gate_open, 1);
    wait_for(&tally.freed, 3);
    assert_int_equal(tally.ran, 2);
    assert_int_equal(tally.done, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_run_on_workers_and_end_on_the_loop),
        cmocka_unit_test(a_finished_task_may_submit_the_next),
        cmocka_unit_test(stuck_tasks_do_not_hold_up_others),
        cmocka_unit_test(freeing_leaves_a_stuck_task_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
