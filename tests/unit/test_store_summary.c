#include "unit.h"

#include "store/series/summary.h"

#define STEPS 40

static const struct grid grid = { 1.79e9, 200, STEPS };

static void collect(const struct series_point *point, void *points)
{
    g_array_append_vals(points, point, 1);
}

/* Every fifth step is a gap, and one has a burst that dwarfs the means. */
static GString *bursty_summary(uint64_t parts)
{
    g_autoptr(downsampler_t) downsampler = downsampler_new(grid);
    for (int i = 0; i < STEPS; i++)
        if (i % 5)
            downsampler_add(&(struct series_point){ .time = grid_time(&grid, i + 1),
                                                    .reading = { SERIES_CPUS_BUSY, i * 0.1, "" },
                                                    .peak = i == 7 ? 5000 : i,
                                                    .span = grid.step,
                                                    .seconds = i == 1 ? 50 : grid.step },
                            downsampler);
    GString *bytes = g_string_new(NULL);
    assert_true(summary_encode(bytes, downsampler, 0, STEPS, parts));
    return bytes;
}

static void assert_within(uint64_t parts, double share)
{
    g_autoptr(GString) bytes = bursty_summary(parts);
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(struct series_point));
    assert_true(summary_decode(bytes->str, bytes->len, collect, points));
    assert_int_equal(points->len, STEPS - STEPS / 5);
    for (unsigned p = 0; p < points->len; p++) {
        const struct series_point *point = &g_array_index(points, struct series_point, p);
        double i = (point->time - grid.start) / grid.step - 1;
        assert_true(fmod(i, 5) != 0 && point->seconds == (i == 1 ? 50 : grid.step));
        assert_true(fabs(point->reading.value - i * 0.1) <= share * 3.9 + 1e-9);
        assert_true(i == 7 ? point->peak == 5000 : fabs(point->peak - i) <= share * 5000 + 1e-9);
    }
}

static void means_peaks_and_gaps_come_back(void **state G_GNUC_UNUSED)
{
    assert_within(SUMMARY_EXACT, 0);
}

static void a_burst_does_not_round_the_means_away(void **state G_GNUC_UNUSED)
{
    assert_within(100, 0.005);
}

static void a_damaged_summary_stays_on_its_grid(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) bytes = bursty_summary(round % 2 ? 100 : SUMMARY_EXACT);
        g_autoptr(downsampler_t) downsampler = downsampler_new(grid);
        assert_false(summary_decode(bytes->str, bytes->len - 1, NULL, NULL));
        bytes->str[g_rand_int_range(random, 0, (int)bytes->len)] = (char)g_rand_int(random);
        summary_decode(bytes->str, bytes->len, downsampler_add, downsampler);
        g_autoptr(GString) again = g_string_new(NULL);
        summary_encode(again, downsampler, 0, STEPS, 100);
        assert_true(summary_decode(again->str, again->len, NULL, NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(means_peaks_and_gaps_come_back),
        cmocka_unit_test(a_burst_does_not_round_the_means_away),
        cmocka_unit_test(a_damaged_summary_stays_on_its_grid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
