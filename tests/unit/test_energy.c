#include "unit.h"

#include "node/jobs/tracker.h"
#include "node/sources/energy/meter_state.h"
#include "node/sources/energy/split.h"
#include "node/sources/gpu/device.h"
#include "util/number.h"

static struct meter_state counter_of_range(double range)
{
    struct meter_state gauge = meter_state_new(METER_RAPL, METER_OF_PACKAGE);
    gauge.has_counter = true;
    gauge.range = range;
    return gauge;
}

static void a_wrap_adds_one_range(void **state G_GNUC_UNUSED)
{
    struct meter_state gauge = counter_of_range(1000);
    assert_near(meter_state_book(&gauge, 990, UNKNOWN, 0), 0);
    assert_near(meter_state_book(&gauge, 10, UNKNOWN, 10), 20);
    assert_near(gauge.meter.values[METER_ENERGY], 1010);
    assert_near(gauge.meter.values[METER_ESTIMATED], 0);
}

static void a_reset_is_not_taken_for_a_wrap(void **state G_GNUC_UNUSED)
{
    struct meter_state gauge = counter_of_range(262143);
    meter_state_book(&gauge, 100000, UNKNOWN, 0);
    assert_near(meter_state_book(&gauge, 700, UNKNOWN, 10), 700);
}

static void a_short_failure_is_bridged_and_a_long_one_is_not(void **state G_GNUC_UNUSED)
{
    struct meter_state gauge = counter_of_range(262143);
    meter_state_book(&gauge, 100, UNKNOWN, 0);
    assert_unknown(meter_state_book(&gauge, UNKNOWN, UNKNOWN, 10));
    assert_unknown(gauge.meter.values[METER_ENERGY]);
    assert_near(meter_state_book(&gauge, 300, UNKNOWN, 20), 200);
    meter_state_book(&gauge, UNKNOWN, UNKNOWN, 30);
    assert_near(meter_state_book(&gauge, 90000, UNKNOWN, 3000), 0);
}

static void power_is_integrated_and_marked(void **state G_GNUC_UNUSED)
{
    struct meter_state gauge = meter_state_new(METER_ACPI, METER_OF_NODE);
    meter_state_book(&gauge, UNKNOWN, 100, 0);
    assert_near(meter_state_book(&gauge, UNKNOWN, 100, 10), 1000);
    assert_near(meter_state_book(&gauge, UNKNOWN, 300, 20), 2000);
    assert_near(gauge.meter.values[METER_ESTIMATED], 1);
    assert_near(meter_state_book(&gauge, UNKNOWN, 300, 4000), 0);
    assert_unknown(meter_state_book(&gauge, UNKNOWN, 4294967.295, 4010));
}

static void an_acpi_meter_at_0_w_is_unknown(void **state G_GNUC_UNUSED)
{
    struct meter_state gauge = meter_state_new(METER_ACPI, METER_OF_NODE);
    meter_state_book(&gauge, UNKNOWN, 100, 0);
    assert_unknown(meter_state_book(&gauge, UNKNOWN, 0, 10));
    assert_unknown(gauge.meter.values[METER_POWER]);
    assert_near(meter_state_book(&gauge, UNKNOWN, 300, 20), 4000);
    meter_state_book(&gauge, UNKNOWN, 0, 30);
    assert_near(meter_state_book(&gauge, UNKNOWN, 300, 200), 0);

    struct meter_state spare_supply = meter_state_new(METER_HWMON, METER_OF_NODE);
    assert_near(meter_state_book(&spare_supply, UNKNOWN, 0, 0), 0);
}

/* A node with a whole card, and a card with two MIG instances. */
struct world {
    struct split *split;
    GPtrArray *jobs;
    struct gpu_reading *reading;
    struct split_moment now;
    double gained[ENERGY_SOURCE_COUNT], ended[ENERGY_SOURCE_COUNT];
    bool node_fails, slow_cpus;
};
enum { WHOLE_CARD, SLICED_CARD, LARGE_SLICE, SMALL_SLICE, DEVICES };

static struct gpu *device(const struct world *world, int which)
{
    return world->reading->gpus->pdata[which];
}

static void free_job(void *data)
{
    job_clear(data);
    g_free(data);
}

static void settle(struct world *world)
{
    split_cpus(world->split, world->gained[ENERGY_CPU], world->jobs, &world->now);
    split_gpus(world->split, world->reading, world->jobs, &world->now);
    split_node(world->split, world->node_fails ? UNKNOWN : world->gained[ENERGY_NODE], world->jobs,
               &world->now);
}

static int make_world(void **state)
{
    struct world *world = *state = g_new0(struct world, 1);
    world->split = split_new(false);
    world->jobs = g_ptr_array_new_with_free_func(free_job);
    world->reading = gpu_reading_new();
    for (int d = 0; d < DEVICES; d++) {
        struct gpu *gpu = gpu_card_new(d > 0);
        gpu_set_uuid(gpu, d > 0 ? "GPU-b" : "GPU-a");
        gpu->values[GPU_UP] = 1;
        if (d < LARGE_SLICE) {
            gpu->values[GPU_ENERGY] = 5e8;
            gpu->values[GPU_ENERGY_ESTIMATED] = 0;
        } else {
            gpu->instance = d;
            gpu->fraction = (d == LARGE_SLICE ? 3 : 1) / 7.0;
        }
        g_ptr_array_add(world->reading->gpus, gpu);
    }
    settle(world);
    return 0;
}

static int free_world(void **state)
{
    struct world *world = *state;
    split_free(world->split);
    g_ptr_array_unref(world->jobs);
    gpu_reading_free(world->reading);
    g_free(world);
    return 0;
}

static double *start_job(struct world *world)
{
    struct tracked_job *job = g_new0(struct tracked_job, 1);
    job_init(&job->job, "slurm");
    set_unknown(job->counted, JOB_METRIC_COUNT);
    job->job.values[JOB_CPU_SECONDS] = 0;
    job->job.identity.start = world->now.wall;
    g_ptr_array_add(world->jobs, job);
    return job->job.values;
}

static double *start_gpu_job(struct world *world, int which, double share, double utilization)
{
    double *values = start_job(world);
    struct job *job = world->jobs->pdata[world->jobs->len - 1];
    struct job_gpu entry = { .gpu = device(world, which), .held = HELD_YES };
    entry.values[JOB_GPU_SHARE] = share;
    entry.values[JOB_GPU_UTILIZATION] = utilization;
    g_array_append_val(job->gpus, entry);
    return values;
}

static void end_job(struct world *world, unsigned index)
{
    struct tracked_job *job = world->jobs->pdata[index];
    split_end(world->split, job, world->slow_cpus ? UNKNOWN : world->gained[ENERGY_CPU],
              &world->now);
    for (int s = 0; s < ENERGY_SOURCE_COUNT; s++)
        world->ended[s] += known_or(job->job.values[JOB_ENERGY_CPU + s], 0);
    g_ptr_array_remove_index(world->jobs, index);
}

static void compute(struct world *world, double *job, double cpu_seconds)
{
    job[JOB_CPU_SECONDS] += cpu_seconds;
    world->now.busy += cpu_seconds;
}

/* The node draws what its parts do, and 100 W more. */
static void pass_time(struct world *world, double seconds, double cpu_watts, double card_watts)
{
    world->now.steady += seconds;
    world->now.wall += seconds;
    device(world, WHOLE_CARD)->values[GPU_ENERGY] += seconds * card_watts;
    device(world, SLICED_CARD)->values[GPU_ENERGY] += seconds * card_watts;
    world->gained[ENERGY_CPU] += seconds * cpu_watts;
    world->gained[ENERGY_GPU] += seconds * 2 * card_watts;
    world->gained[ENERGY_NODE] += seconds * (cpu_watts + 2 * card_watts + 100);
}

static void cpu_energy_goes_by_cpu_time(void **state)
{
    struct world *world = *state;
    double *large = start_job(world), *small = start_job(world), *asleep = start_job(world);
    compute(world, large, 60);
    compute(world, small, 20);
    world->now.busy += 20;
    pass_time(world, 10, 200, 0);
    settle(world);
    assert_near(large[JOB_ENERGY_CPU], 1200);
    assert_near(small[JOB_ENERGY_CPU], 400);
    assert_near(asleep[JOB_ENERGY_CPU], 0);
    assert_near(large[JOB_ENERGY_ESTIMATED], 1);
    assert_unknown(large[JOB_ENERGY_GPU]);
    double totals[ENERGY_SOURCE_COUNT][ENERGY_METRIC_COUNT];
    split_totals(world->split, totals);
    assert_near(totals[ENERGY_CPU][ENERGY_UNATTRIBUTED], 400);
}

static void a_sleeper_does_not_get_an_idle_node(void **state)
{
    struct world *world = *state;
    double *job = start_job(world);
    compute(world, job, 0.01);
    pass_time(world, 10, 100, 0);
    settle(world);
    assert_near(job[JOB_ENERGY_CPU], 1);
}

static void a_job_between_two_samples_gets_its_part(void **state)
{
    struct world *world = *state;
    double *steady = start_job(world);
    compute(world, start_job(world), 20);
    compute(world, steady, 20);
    pass_time(world, 5, 200, 0);
    end_job(world, 1);
    assert_near(world->ended[ENERGY_CPU], 500);
    compute(world, steady, 20);
    pass_time(world, 5, 100, 0);
    settle(world);
    assert_near(steady[JOB_ENERGY_CPU], 1000);
}

static void cards_go_to_their_holders(void **state)
{
    struct world *world = *state;
    double *idle = start_gpu_job(world, WHOLE_CARD, 1, 0);
    double *large = start_gpu_job(world, LARGE_SLICE, 1, UNKNOWN);
    pass_time(world, 5, 0, 400);
    double *late = start_gpu_job(world, SMALL_SLICE, 1, UNKNOWN);
    pass_time(world, 5, 0, 400);
    split_gpus(world->split, world->reading, world->jobs, &world->now);
    assert_near(idle[JOB_ENERGY_GPU], 4000);
    assert_near(idle[JOB_ENERGY_ESTIMATED], 0);
    assert_near(large[JOB_ENERGY_GPU], 3000);
    assert_near(large[JOB_ENERGY_ESTIMATED], 1);
    assert_near(late[JOB_ENERGY_GPU], 500);
}

static void a_shared_card_goes_by_utilization(void **state)
{
    struct world *world = *state;
    double *busy = start_gpu_job(world, WHOLE_CARD, 0.5, 0.6);
    double *calm = start_gpu_job(world, WHOLE_CARD, 0.5, 0.2);
    pass_time(world, 10, 0, 400);
    settle(world);
    assert_near(busy[JOB_ENERGY_GPU], 3000);
    assert_near(calm[JOB_ENERGY_GPU], 1000);
}

static void node_energy_follows_the_cards(void **state)
{
    struct world *world = *state;
    double *on_card = start_gpu_job(world, WHOLE_CARD, 1, 1), *on_cpus = start_job(world);
    compute(world, on_card, 10);
    compute(world, on_cpus, 30);
    pass_time(world, 10, 300, 500);
    settle(world);
    assert_near(on_card[JOB_ENERGY_NODE], 5000 + 1000);
    assert_near(on_cpus[JOB_ENERGY_NODE], 3000);
}

static void the_next_holder_does_not_pay_for_the_last(void **state)
{
    struct world *world = *state;
    start_gpu_job(world, WHOLE_CARD, 1, 1);
    pass_time(world, 10, 0, 400);
    settle(world);
    pass_time(world, 6, 0, 400);
    end_job(world, 0);
    assert_near(world->ended[ENERGY_GPU], 6400);
    double *next = start_gpu_job(world, WHOLE_CARD, 1, 1);
    pass_time(world, 4, 0, 400);
    settle(world);
    assert_near(next[JOB_ENERGY_GPU], 1600);
}

static void two_readings_close_together_set_no_pace(void **state)
{
    struct world *world = *state;
    start_gpu_job(world, WHOLE_CARD, 1, 1);
    pass_time(world, 10, 0, 400);
    settle(world);
    pass_time(world, 0.001, 0, 40000);
    settle(world);
    pass_time(world, 5, 0, 400);
    end_job(world, 0);
    assert_near(world->ended[ENERGY_GPU], 4000 + 40 + 2000);
}

/* The job has the node to itself for so many samples, 10 s apart. The CPUs draw 300 W and each card
 * 50 W, so a true meter reads 500 W. */
static void run_alone(struct world *world, double *job, int samples, double meter_watts)
{
    for (int i = 0; i < samples; i++) {
        compute(world, job, 10);
        pass_time(world, 10, 300, 50);
        world->node_fails = !known(meter_watts);
        world->gained[ENERGY_NODE] += 10 * (known_or(meter_watts, 500) - 500);
        settle(world);
    }
}

static void a_meter_below_its_parts_gives_no_node_energy(void **state)
{
    struct world *world = *state;
    double *job = start_gpu_job(world, WHOLE_CARD, 1, 1);
    run_alone(world, job, 100, 350); /* above the CPUs, but it leaves the cards out */
    assert_true(split_doubts_node(world->split));
    assert_unknown(job[JOB_ENERGY_NODE]);
    assert_near(job[JOB_ENERGY_CPU] + job[JOB_ENERGY_GPU], 350000);

    /* Once it is right, the job's node energy begins with what its parts have used. */
    run_alone(world, job, 10, 500);
    assert_false(split_doubts_node(world->split));
    assert_in_range(job[JOB_ENERGY_NODE], 350000 + 43000, 350000 + 45000);
}

static void the_parts_stand_in_for_a_meter_that_fails(void **state)
{
    struct world *world = *state;
    double *job = start_gpu_job(world, WHOLE_CARD, 1, 1);
    run_alone(world, job, 100, 500);
    assert_near(job[JOB_ENERGY_NODE], 450000);
    run_alone(world, job, 100, UNKNOWN);
    assert_near(job[JOB_ENERGY_NODE], 450000 + 350000);
    /* A counter comes back with all that it gained meanwhile, which must not count again. */
    run_alone(world, job, 2, 500);
    assert_near(job[JOB_ENERGY_NODE], 800000 + 3500 + 4500);
}

static void a_short_failure_of_the_node_meter_loses_nothing(void **state)
{
    struct world *world = *state;
    double *job = start_gpu_job(world, WHOLE_CARD, 1, 1);
    run_alone(world, job, 5, 500);
    run_alone(world, job, 2, UNKNOWN);
    run_alone(world, job, 3, 500);
    assert_near(job[JOB_ENERGY_NODE], 45000);
}

static void the_parts_stand_in_for_a_meter_that_sticks(void **state)
{
    struct world *world = *state;
    double *job = start_gpu_job(world, WHOLE_CARD, 1, 1);
    run_alone(world, job, 100, 500);
    run_alone(world, job, 100, 20);
    assert_true(split_doubts_node(world->split));
    compute(world, job, 5);
    pass_time(world, 5, 300, 50);
    end_job(world, 0);
    /* The first low reading is still believed. */
    assert_in_range(world->ended[ENERGY_NODE], 801750 - 3500, 801750);
}

static void a_meter_that_lags_is_believed(void **state)
{
    struct world *world = *state;
    double *job = start_gpu_job(world, WHOLE_CARD, 1, 1);
    for (int i = 0; i < 10; i++) {
        run_alone(world, job, 5, 500);
        run_alone(world, job, 1, 200);
        assert_false(split_doubts_node(world->split));
        run_alone(world, job, 1, 800);
    }
    assert_near(job[JOB_ENERGY_NODE], 70 * 4500);
}

static void slow_cpu_meters_give_an_advance(void **state)
{
    struct world *world = *state;
    double *job = start_job(world);
    run_alone(world, job, 2, 500);
    world->slow_cpus = true;
    compute(world, job, 5);
    pass_time(world, 5, 300, 50);
    end_job(world, 0);
    assert_near(world->ended[ENERGY_CPU], 7500);
}

static void churn(struct world *world, GRand *random)
{
    if (g_rand_int_range(random, 0, 3) == 0 && world->jobs->len < 12) {
        int which = g_rand_int_range(random, 0, 2 * DEVICES);
        if (which >= DEVICES || which == SLICED_CARD)
            start_job(world);
        else
            start_gpu_job(world, which, g_rand_boolean(random) ? 1 : 0.25,
                          g_rand_boolean(random) ? UNKNOWN : g_rand_double(random));
    }
    for (unsigned i = 0; i < world->jobs->len; i++) {
        double *job = ((struct job *)world->jobs->pdata[i])->values;
        int luck = g_rand_int_range(random, 0, 100);
        if (luck < 2)
            job[JOB_CPU_SECONDS] = luck ? 0 : UNKNOWN;
        else
            compute(world, job, g_rand_double_range(random, 0, 20));
    }
    if (g_rand_int_range(random, 0, 3) == 0 && world->jobs->len > 0)
        end_job(world, g_rand_int_range(random, 0, (int)world->jobs->len));
}

static double sum_of_jobs(const struct world *world, enum energy_source source)
{
    double sum = world->ended[source];
    for (unsigned i = 0; i < world->jobs->len; i++)
        sum += known_or(((struct job *)world->jobs->pdata[i])->values[JOB_ENERGY_CPU + source], 0);
    return sum;
}

/* A RAPL counter that wraps, is reset and fails to read stands between the truth and the split. */
static void the_split_adds_up_to_the_meters(void **state)
{
    struct world *world = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    struct meter_state gauge = counter_of_range(262143.32885);
    double counter = 250000, used = 0, unread = 0, wraps = 0, resets = 0;
    double before[ENERGY_SOURCE_COUNT][ENERGY_METRIC_COUNT] = { 0 };
    meter_state_book(&gauge, counter, UNKNOWN, 0);
    for (int step = 0; step < 50000; step++) {
        double seconds = g_rand_double_range(random, 0.001, 8);
        double joules = seconds * g_rand_double_range(random, 50, 500);
        /* Close to the end of the range, a reset cannot be told from a wrap. */
        if (unread == 0 && counter > 10000 && counter < 150000 &&
            g_rand_int_range(random, 0, 500) == 0) {
            counter = 0;
            resets++;
        }
        wraps += counter + joules >= gauge.range;
        counter = fmod(counter + joules, gauge.range);
        pass_time(world, seconds, 0, g_rand_double_range(random, 60, 700));
        bool fails = unread == 0 && counter > joules && g_rand_int_range(random, 0, 20) == 0;
        world->gained[ENERGY_CPU] += known_or(
            meter_state_book(&gauge, fails ? UNKNOWN : counter, UNKNOWN, world->now.steady), 0);
        world->gained[ENERGY_NODE] += joules;
        used += joules;
        unread = fails ? joules : 0;
        assert_near(world->gained[ENERGY_CPU], used - unread);

        churn(world, random);
        if (g_rand_boolean(random))
            continue;
        settle(world);
        double totals[ENERGY_SOURCE_COUNT][ENERGY_METRIC_COUNT];
        split_totals(world->split, totals);
        for (int s = 0; s < ENERGY_SOURCE_COUNT; s++) {
            assert_true(fabs(totals[s][0] + totals[s][1] - world->gained[s]) < 0.01);
            /* An advance may be ahead of its meter, but never by more than a few readings. */
            double ahead = sum_of_jobs(world, s) - totals[s][ENERGY_ATTRIBUTED];
            assert_true(ahead > -0.01 && ahead < (s == ENERGY_CPU ? 0.01 : 100000));
            for (int m = 0; m < ENERGY_METRIC_COUNT; m++) {
                assert_true(totals[s][m] > before[s][m] - 1e-6);
                before[s][m] = totals[s][m];
            }
        }
    }
    assert_true(wraps > 100 && resets > 10);
    while (world->jobs->len)
        end_job(world, 0);
    pass_time(world, 3000, 100, 60);
    settle(world);
    split_totals(world->split, before);
    for (int s = 0; s < ENERGY_SOURCE_COUNT; s++) {
        assert_true(world->ended[s] > 0.2 * world->gained[s]);
        assert_near(world->ended[s] + before[s][ENERGY_UNATTRIBUTED], world->gained[s]);
    }
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, make_world, free_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrap_adds_one_range),
        cmocka_unit_test(a_reset_is_not_taken_for_a_wrap),
        cmocka_unit_test(a_short_failure_is_bridged_and_a_long_one_is_not),
        cmocka_unit_test(power_is_integrated_and_marked),
        cmocka_unit_test(an_acpi_meter_at_0_w_is_unknown),
        IN_WORLD(cpu_energy_goes_by_cpu_time),
        IN_WORLD(a_sleeper_does_not_get_an_idle_node),
        IN_WORLD(a_job_between_two_samples_gets_its_part),
        IN_WORLD(cards_go_to_their_holders),
        IN_WORLD(a_shared_card_goes_by_utilization),
        IN_WORLD(node_energy_follows_the_cards),
        IN_WORLD(the_next_holder_does_not_pay_for_the_last),
        IN_WORLD(two_readings_close_together_set_no_pace),
        IN_WORLD(a_meter_below_its_parts_gives_no_node_energy),
        IN_WORLD(the_parts_stand_in_for_a_meter_that_fails),
        IN_WORLD(a_short_failure_of_the_node_meter_loses_nothing),
        IN_WORLD(the_parts_stand_in_for_a_meter_that_sticks),
        IN_WORLD(a_meter_that_lags_is_believed),
        IN_WORLD(slow_cpu_meters_give_an_advance),
        IN_WORLD(the_split_adds_up_to_the_meters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
