#include "unit.h"
#include "util/clock_trust.h"

#define EPOCH 1.8e9
#define YEAR (365 * 86400.0)

/* The true time is EPOCH plus the steady time. */
struct world {
    struct clock_trust trust;
    double steady, machine_error;
};

static struct world world_new(double machine_error)
{
    return (struct world){ clock_trust_new(0, EPOCH + machine_error), 0, machine_error };
}

/* How far off the hub's time is after this many more seconds. */
static double error_after(struct world *world, double seconds)
{
    double truth = EPOCH + (world->steady += seconds);
    return clock_trust_read(&world->trust, world->steady, truth + world->machine_error) - truth;
}

static void hear(struct world *world, double node_error, bool proven)
{
    double error = error_after(world, 0);
    double moved = clock_trust_hear(&world->trust, world->steady, node_error - error, proven);
    assert_near(error_after(world, 0), error + moved);
}

static void a_jump_is_never_followed_while_most_nodes_disagree(void **state G_GNUC_UNUSED)
{
    for (int sign = -1; sign <= 1; sign += 2) {
        struct world world = world_new(0);
        hear(&world, 0, false);
        world.machine_error = sign * YEAR;
        for (int i = 0; i < 1000; i++) {
            hear(&world, world.machine_error, false);
            hear(&world, 0, true);
            hear(&world, 0, true);
            assert_near(error_after(&world, 10), 0);
        }
        world.machine_error = 0;
        assert_near(error_after(&world, 1), 0);
        assert_near(world.trust.unbroken_since, 0);
    }
}

static void a_jump_of_all_clocks_is_followed_once_it_has_stood(void **state G_GNUC_UNUSED)
{
    struct world world = world_new(0);
    hear(&world, 0, false);
    world.machine_error = YEAR;
    hear(&world, YEAR, false);
    assert_near(error_after(&world, CLOCK_DOUBT_SECONDS - 1), 0);
    assert_near(error_after(&world, 1), YEAR);
    assert_near(world.trust.unbroken_since, CLOCK_DOUBT_SECONDS);
}

static void small_steps_are_followed_at_once(void **state G_GNUC_UNUSED)
{
    struct world world = world_new(0);
    for (int i = 1; i <= 5; i++) {
        world.machine_error = 8 * i;
        assert_near(error_after(&world, 1), 8 * i);
    }
}

static void a_clock_that_no_node_ever_agreed_with_is_set_at_once(void **state G_GNUC_UNUSED)
{
    struct world world = world_new(-YEAR);
    hear(&world, 0, false);
    assert_near(error_after(&world, 1), -YEAR);
    world.machine_error = 0;
    hear(&world, 0, false);
    assert_near(error_after(&world, 1), 0);
}

static void a_hub_that_starts_wrong_learns_the_time_from_a_proven_node(void **state G_GNUC_UNUSED)
{
    struct world world = world_new(YEAR);
    hear(&world, 0, true);
    assert_near(error_after(&world, 1), 0);
    world.machine_error = 0;
    assert_near(error_after(&world, 2 * CLOCK_DOUBT_SECONDS), 0);
}

/* Both clocks of a virtual machine stand while it is paused. */
static void a_paused_node_misleads_only_until_another_is_heard(void **state G_GNUC_UNUSED)
{
    struct world world = world_new(0);
    hear(&world, -3600, true);
    hear(&world, 0, true);
    assert_near(error_after(&world, 1), 0);
    hear(&world, -3600, true);
    assert_near(error_after(&world, 1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_jump_is_never_followed_while_most_nodes_disagree),
        cmocka_unit_test(a_jump_of_all_clocks_is_followed_once_it_has_stood),
        cmocka_unit_test(small_steps_are_followed_at_once),
        cmocka_unit_test(a_clock_that_no_node_ever_agreed_with_is_set_at_once),
        cmocka_unit_test(a_hub_that_starts_wrong_learns_the_time_from_a_proven_node),
        cmocka_unit_test(a_paused_node_misleads_only_until_another_is_heard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
