#include "unit.h"

#include "model/record/spread.h"
#include "util/number.h"

static void the_median_of_few_values_is_exact(void **state G_GNUC_UNUSED)
{
    struct spread spread = { 0 };
    assert_false(known(spread_median(&spread)));
    const double values[] = { 1, 0.1, UNKNOWN, 0.9, 0.1 };
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        spread_add(&spread, values[i]);
    assert_near(spread_median(&spread), 0.5);
    spread_add(&spread, 0);
    assert_near(spread_median(&spread), 0.1);
    spread_clear(&spread);
}

/* The values are close together, but for one that is far above them. */
static void many_values_stay_accurate_however_they_are_joined(void **state G_GNUC_UNUSED)
{
    struct spread whole = { 0 }, joined = { 0 }, parts[7] = { 0 };
    for (int i = 0; i < 100000; i++) {
        spread_add(&whole, 3600 + i / 10000.0);
        spread_add(&parts[i < 10 ? 6 : i % 6], 3600 + i / 10000.0);
    }
    for (size_t p = 0; p < G_N_ELEMENTS(parts); p++) {
        spread_join(&joined, &parts[p]);
        spread_clear(&parts[p]);
    }
    assert_in_range(joined.bins->len, SPREAD_BINS / 2, SPREAD_BINS);
    assert_int_equal(joined.bins->len, whole.bins->len);
    assert_memory_equal(joined.bins->data, whole.bins->data,
                        whole.bins->len * sizeof(struct spread_bin));
    uint64_t bars[10];
    spread_histogram(&joined, 3600, 3610, bars, G_N_ELEMENTS(bars));
    for (size_t i = 0; i < G_N_ELEMENTS(bars); i++)
        assert_in_range(bars[i], 9998, 10002);
    spread_add(&joined, 1e9);
    assert_int_equal(spread_count(&joined), 100001);
    assert_true(fabs(spread_median(&joined) - 3605) < 0.001);
    spread_clear(&whole);
    spread_clear(&joined);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_median_of_few_values_is_exact),
        cmocka_unit_test(many_values_stay_accurate_however_they_are_joined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
