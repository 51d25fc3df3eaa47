#include "bench/scaling.h"

#include "util/number.h"

const char *const choice_names[CHOICE_COUNT + 1] = { "fastest", "cheapest", "efficient" };

static double speed_of(const benchmark *one)
{
    return known_or(one->ns_per_day, one->steps_per_second);
}

static struct configuration summarize(benchmark *const *repeats, unsigned count)
{
    struct configuration all = { 0 };
    double squares = 0;
    for (unsigned i = 0; i < count; i++) {
        double speed = speed_of(repeats[i]), step = speed - all.speed;
        if (!known(speed))
            continue;
        all.first = all.first ?: repeats[i];
        all.speed += step / ++all.runs;
        squares += step * (speed - all.speed);
    }
    all.deviation = all.runs > 1 ? sqrt(squares / (all.runs - 1)) : UNKNOWN;
    return all;
}

static bool share_unit(const struct configuration *a, const struct configuration *b)
{
    return known(a->first->ns_per_day) == known(b->first->ns_per_day);
}

static bool share_curve(const struct configuration *a, const struct configuration *b)
{
    return setup_compare_series(&a->first->setup, &b->first->setup) == 0 && share_unit(a, b);
}

GArray *scaling_work_out(const GPtrArray *benchmarks)
{
    GArray *configurations = g_array_new(FALSE, FALSE, sizeof(struct configuration));
    benchmark *const *all = (benchmark *const *)benchmarks->pdata;
    struct configuration base = { 0 };
    for (unsigned first = 0, end = 0; first < benchmarks->len; first = end) {
        const struct setup *setup = &all[first]->setup;
        while (end < benchmarks->len && setup_compare(setup, &all[end]->setup) == 0)
            end++;
        struct configuration one = summarize(all + first, end - first);
        if (!one.first)
            continue;
        if (!base.first || !share_curve(&base, &one))
            base = one;
        double growth = setup_size(setup) / setup_size(&base.first->setup);
        for (unsigned i = first; i < end; i++) {
            all[i]->speedup = speed_of(all[i]) / base.speed;
            all[i]->parallel_efficiency = all[i]->speedup / growth;
            all[i]->node_hours_per_ns = 24.0 * setup->nodes / all[i]->ns_per_day;
        }
        one.efficiency = one.speed / base.speed / growth;
        g_array_append_val(configurations, one);
    }
    return configurations;
}

static bool compete(const struct configuration *a, const struct configuration *b)
{
    return g_strcmp0(a->first->setup.name, b->first->setup.name) == 0 &&
           g_strcmp0(a->first->setup.host, b->first->setup.host) == 0 && share_unit(a, b);
}

static double speed_per_node(const struct configuration *one)
{
    return one->speed / one->first->setup.nodes;
}

/* Whether no larger size of the same series is efficient too. */
static bool is_largest_efficient(const struct configuration *one, const struct configuration *end,
                                 double least)
{
    if (one->efficiency < least)
        return false;
    for (const struct configuration *next = one + 1; next < end && share_curve(one, next); next++)
        if (next->efficiency >= least)
            return false;
    return true;
}

GArray *scaling_choose(const GArray *configurations, double least_efficiency)
{
    GArray *all = g_array_new(FALSE, TRUE, sizeof(struct choices));
    const struct configuration **best = NULL;
    for (unsigned i = 0; i < configurations->len; i++) {
        const struct configuration *one = &g_array_index(configurations, struct configuration, i);
        if (!best || !compete(best[CHOICE_FASTEST], one)) {
            struct choices first = { { one, one } };
            g_array_append_val(all, first);
            best = g_array_index(all, struct choices, all->len - 1).best;
        }
        if (one->speed > best[CHOICE_FASTEST]->speed)
            best[CHOICE_FASTEST] = one;
        if (speed_per_node(one) > speed_per_node(best[CHOICE_CHEAPEST]))
            best[CHOICE_CHEAPEST] = one;
        if (is_largest_efficient(one, one + (configurations->len - i), least_efficiency) &&
            (!best[CHOICE_EFFICIENT] || one->speed > best[CHOICE_EFFICIENT]->speed))
            best[CHOICE_EFFICIENT] = one;
    }
    return all;
}
