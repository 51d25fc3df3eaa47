#include "unit.h"

#include "util/clock.h"
#include "util/loop.h"
#include "util/period.h"

static void a_period_fires_once(void **state G_GNUC_UNUSED)
{
    struct period period = { .origin = 100, .length = 10 };
    assert_false(period_advance(&period, 109.9));
    assert_true(period_advance(&period, 110));
    assert_false(period_advance(&period, 119));
    assert_false(period_advance(&period, 50));
    assert_int_equal(period.number, 1);
}

static void lateness_does_not_add_up(void **state G_GNUC_UNUSED)
{
    struct period period = { .origin = 100, .length = 10 };
    assert_true(period_advance(&period, 113));
    assert_near(period_wait(&period, 113), 7);
    assert_near(period_wait(&period, 125), 0);
}

static void missed_periods_are_skipped(void **state G_GNUC_UNUSED)
{
    struct period period = { .origin = 100, .length = 10 };
    assert_true(period_advance(&period, 3704));
    assert_int_equal(period.number, 360);
    assert_false(period_advance(&period, 3705));
    assert_near(period_wait(&period, 3705), 5);
}

static void no_period_is_lost_over_many(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct period period = { .origin = 1234567.891, .length = 0.01 };
    double now = period.origin;
    for (int64_t expected = 1; expected <= 100000; expected++) {
        now += period_wait(&period, now) + g_rand_double_range(random, 1e-6, 0.009);
        assert_true(period_advance(&period, now));
        assert_int_equal(period.number, expected);
    }
}

/* The clock is ours: it wakes early, on time and late, and now and then stalls for long. */
static void each_period_fires_once_through_stalls(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    struct period period = { .origin = 86400.25, .length = 0.2 };
    double now = period.origin;
    int64_t fired = 0, skipped = 0, stalls = 0;
    while (fired < 10000) {
        int64_t before = period.number;
        double wait = period_wait(&period, now);
        assert_true(wait > 0 && wait <= period.length);
        assert_false(period_advance(&period, now + wait * g_rand_double_range(random, 0, 0.99)));

        int missed = g_rand_int_range(random, 0, 50) ? 0 : g_rand_int_range(random, 1, 20000);
        now += wait + (missed + g_rand_double_range(random, 0.001, 0.9)) * period.length;
        assert_true(period_advance(&period, now));
        assert_false(period_advance(&period, now));
        assert_int_equal(period.number, before + 1 + missed);
        fired++;
        skipped += missed;
        stalls += missed > 0;
    }
    assert_true(stalls > 100);
    assert_near(now + period_wait(&period, now),
                period.origin + (double)(fired + skipped + 1) * period.length);
}

struct firings {
    struct period_timer *timer;
    int64_t numbers[3];
    int count;
};

static void stall_once_and_stop(int64_t number, void *data)
{
    struct firings *firings = data;
    firings->numbers[firings->count++] = number;
    if (firings->count == 1)
        g_usleep(50000);
    if (firings->count == G_N_ELEMENTS(firings->numbers))
        period_timer_free(firings->timer);
}

static void the_timer_skips_a_stall_and_may_free_itself(void **state G_GNUC_UNUSED)
{
    g_autoptr(event_base) base = loop_new();
    struct firings firings = { 0 };
    double start = clock_steady();
    firings.timer = period_timer_new(base, 0.01, stall_once_and_stop, &firings);
    event_base_dispatch(base);
    assert_int_equal(firings.count, 3);
    assert_true(firings.numbers[1] >= firings.numbers[0] + 5);
    assert_true(firings.numbers[2] > firings.numbers[1]);
    assert_true(clock_steady() - start >= (double)firings.numbers[2] * 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_period_fires_once),
        cmocka_unit_test(lateness_does_not_add_up),
        cmocka_unit_test(missed_periods_are_skipped),
        cmocka_unit_test(no_period_is_lost_over_many),
        cmocka_unit_test(each_period_fires_once_through_stalls),
        cmocka_unit_test(the_timer_skips_a_stall_and_may_free_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
