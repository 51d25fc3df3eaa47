#include "unit.h"

#include "node/sources/gpu/device.h"
#include "node/sources/gpu/totals.h"
#include "util/number.h"

static int make_totals(void **state)
{
    *state = gpu_totals_new();
    return 0;
}

static int free_totals(void **state)
{
    gpu_totals_free(*state);
    return 0;
}

static struct gpu *at(const struct gpu_reading *reading, unsigned place)
{
    return reading->gpus->pdata[place];
}

static struct gpu_reading *card_reading(double counter, double watts)
{
    struct gpu_reading *reading = gpu_reading_new();
    struct gpu *card = gpu_card_new(0);
    gpu_set_uuid(card, "GPU-1");
    card->values[GPU_UP] = 1;
    card->values[GPU_ENERGY] = counter;
    card->values[GPU_POWER] = watts;
    g_ptr_array_add(reading->gpus, card);
    return reading;
}

static void add_instance(struct gpu_reading *reading, int id, double fraction)
{
    struct gpu *instance = gpu_identity(at(reading, 0), 1);
    instance->instance = id;
    instance->fraction = fraction;
    g_ptr_array_add(reading->gpus, instance);
}

static double energy(void **state, double now, double counter, double watts)
{
    g_autoptr(gpu_reading) reading = card_reading(counter, watts);
    gpu_totals_apply(*state, reading, now);
    double joules = at(reading, 0)->values[GPU_ENERGY];
    if (known(joules))
        assert_near(at(reading, 0)->values[GPU_ENERGY_ESTIMATED], !known(counter));
    return joules;
}

static void estimates_from_power(void **state)
{
    assert_near(energy(state, 50, UNKNOWN, 100), 0);
    assert_near(energy(state, 60, UNKNOWN, 100), 1000);
    assert_near(energy(state, 70, UNKNOWN, 300), 3000);
}

static void does_not_estimate_across_a_gap(void **state)
{
    energy(state, 0, UNKNOWN, 100);
    assert_unknown(energy(state, 10, UNKNOWN, UNKNOWN));
    assert_near(energy(state, 1000, UNKNOWN, 100), 0);
}

static void goes_on_after_a_driver_reload(void **state)
{
    assert_near(energy(state, 0, 5000, 100), 5000);
    assert_near(energy(state, 10, 6000, 100), 6000);
    assert_unknown(energy(state, 20, UNKNOWN, UNKNOWN));
    assert_near(energy(state, 30, 200, 100), 6200);
    assert_near(energy(state, 40, 700, 100), 6700);
}

static void counts_a_missed_counter_once(void **state)
{
    energy(state, 0, 5000, 100);
    assert_near(energy(state, 10, UNKNOWN, 100), 6000);
    assert_near(energy(state, 20, 7100, 100), 7100);
}

static void a_misreading_does_not_add_the_counter_again(void **state)
{
    energy(state, 0, 9e8, 100);
    assert_near(energy(state, 10, 9e8 - 1, 100), 9e8);
    assert_near(energy(state, 20, 0, 100), 9e8);
    assert_near(energy(state, 30, 9e8 + 3000, 100), 9e8);
    assert_near(energy(state, 40, 9e8 + 4000, 100), 9e8 + 1000);
}

static void splits_energy_by_slices(void **state)
{
    g_autoptr(gpu_reading) first = card_reading(4000, 430);
    add_instance(first, 1, 3.0 / 7);
    add_instance(first, 2, 1.0 / 7);
    gpu_totals_apply(*state, first, 0);
    assert_near(at(first, 1)->values[GPU_INSTANCE_ENERGY], 3000);
    assert_near(at(first, 2)->values[GPU_INSTANCE_ENERGY], 1000);
    assert_unknown(at(first, 1)->values[GPU_ENERGY]);

    g_autoptr(gpu_reading) resliced = card_reading(4600, 430);
    add_instance(resliced, 1, 3.0 / 7);
    add_instance(resliced, 5, UNKNOWN);
    gpu_totals_apply(*state, resliced, 10);
    assert_near(at(resliced, 1)->values[GPU_INSTANCE_ENERGY], 3300);
    assert_near(at(resliced, 2)->values[GPU_INSTANCE_ENERGY], 300);
}

static double xids(void **state, double count)
{
    g_autoptr(gpu_reading) reading = card_reading(UNKNOWN, UNKNOWN);
    at(reading, 0)->values[GPU_XID_ERRORS] = count;
    gpu_totals_apply(*state, reading, 0);
    return at(reading, 0)->values[GPU_XID_ERRORS];
}

static void keeps_xids_across_restarts(void **state)
{
    assert_unknown(xids(state, UNKNOWN));
    assert_near(xids(state, 2), 2);
    assert_near(xids(state, 2), 2);
    gpu_totals_restart_xids(*state);
    assert_near(xids(state, 2), 4);
}

static void totals_never_fall_and_parts_add_up(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    double counter = 1e5, highest = 0;
    for (int step = 0; step < 5000; step++) {
        counter = g_rand_int_range(random, 0, 30) ? counter + g_rand_int_range(random, -5, 900) : 5;
        g_autoptr(gpu_reading) reading =
            card_reading(g_rand_int_range(random, 0, 4) ? fmax(counter, 0) : UNKNOWN,
                         g_rand_int_range(random, 0, 4) ? g_rand_double(random) * 700 : UNKNOWN);
        for (int id = 1; id <= 3; id++)
            add_instance(reading, id, id / 7.0);
        gpu_totals_apply(*state, reading, step);
        double total = at(reading, 0)->values[GPU_ENERGY], parts = 0;
        if (!known(total))
            continue;
        assert_true(total >= highest);
        highest = total;
        for (unsigned i = 1; i <= 3; i++)
            parts += at(reading, i)->values[GPU_INSTANCE_ENERGY];
        assert_near(parts, total);
    }
    assert_true(highest > 1e6);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_totals, free_totals)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(estimates_from_power),
        TEST(does_not_estimate_across_a_gap),
        TEST(goes_on_after_a_driver_reload),
        TEST(counts_a_missed_counter_once),
        TEST(a_misreading_does_not_add_the_counter_again),
        TEST(splits_energy_by_slices),
        TEST(keeps_xids_across_restarts),
        TEST(totals_never_fall_and_parts_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
