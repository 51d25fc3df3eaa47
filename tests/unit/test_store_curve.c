#include "unit.h"

#include "store/usage/curve.h"

#define T 1.7e9
#define INTERVAL 10

/* Passes through its bytes at each sample, as in a node's row. Returns false once it is full. */
static bool extend(struct curve *curve, const struct knot *last, const struct knot *next)
{
    curve_extend(curve, &(struct job_usage){ .start = T, .first_seen = T }, last, next, INTERVAL);
    g_autoptr(GBytes) bytes = curve_encode(curve);
    assert_true(curve_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), curve));
    return curve->count < CURVE_KNOTS;
}

static void no_sample_is_missed_by_more_than_half_of_one(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 100; round++) {
        struct knot samples[1000] = { { .time = T } };
        struct curve curve = { 0 };
        double noise = g_rand_double(random);
        size_t count = 1;
        for (bool room = true; room && count < G_N_ELEMENTS(samples); count++) {
            samples[count] = samples[count - 1];
            samples[count].time += INTERVAL;
            for (int v = 0; v < CURVE_VALUE_COUNT; v++)
                if (count > (size_t)v * 20)
                    samples[count].values[v] += 64 * INTERVAL * (1 - noise * g_rand_double(random));
            room = extend(&curve, &samples[count - 1], &samples[count]);
        }
        curve_add_knot(&curve, &samples[count - 1]);
        for (size_t i = 0; i < count; i++)
            for (int v = 0; v < CURVE_VALUE_COUNT; v++)
                assert_true(fabs(curve_value_at(&curve, v, samples[i].time) -
                                 samples[i].values[v]) < 64 * INTERVAL / 2.0);
    }
}

static void a_steady_week_needs_one_knot(void **state G_GNUC_UNUSED)
{
    struct curve curve = { 0 };
    struct knot last = { .time = T };
    for (int i = 1; i <= 7 * 86400 / INTERVAL; i++) {
        struct knot next = { T + i * INTERVAL, { [CURVE_CPU_USED] = i * 1279.9 + i % 3 } };
        extend(&curve, &last, &next);
        last = next;
    }
    assert_int_equal(curve.count, 1);
}

static void damaged_bytes_are_refused_or_harmless(void **state G_GNUC_UNUSED)
{
    struct curve curve = { 0 };
    for (int i = 0; i < CURVE_KNOTS; i++)
        curve_add_knot(&curve, &(struct knot){ T + i, { i, i * 2.5, i * 1e3, i * 1e9 } });
    g_autoptr(GBytes) bytes = curve_encode(&curve);
    size_t size = g_bytes_get_size(bytes);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (size_t cut = 1; cut < size; cut++) {
        g_autofree uint8_t *copy = g_memdup(g_bytes_get_data(bytes, NULL), size);
        assert_false(curve_decode(copy, cut, &curve));
        copy[cut] = g_rand_int(random);
        if (curve_decode(copy, size, &curve))
            assert_in_range(curve.count, 0, CURVE_KNOTS + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_sample_is_missed_by_more_than_half_of_one),
        cmocka_unit_test(a_steady_week_needs_one_knot),
        cmocka_unit_test(damaged_bytes_are_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
