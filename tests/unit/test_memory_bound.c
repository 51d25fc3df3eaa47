/* Random histories of a cgroup, in which need and cache come and go between the samples. */
#include "test_advice_jobs.h"

#include "node/cgroup/memory_bound.h"

#define PAGE 4096.0
#define HUGE (2 * MIB)

static const struct page_sizes sizes = { PAGE, HUGE };
static struct options options;

/* What the kernel knows, and the truth beside it. */
struct cgroup_model {
    bool v1;
    double limit, anonymous, shared, cache, charged_peak, faults, charges, huge_pages;
    double true_peak;
    struct memory_bound bound;
    struct job_usage *usage;
};

/* Past the limit the kernel drops cache. */
static void settle(struct cgroup_model *model)
{
    double need = model->anonymous + model->shared;
    model->cache = fmin(model->cache, model->limit - need);
    model->charged_peak = fmax(model->charged_peak, need + model->cache);
    model->true_peak = fmax(model->true_peak, need);
}

static void touch(struct cgroup_model *model, double bytes, bool in_huge_pages)
{
    double pages = bytes / (in_huge_pages ? HUGE : PAGE);
    model->faults += pages;
    model->charges += pages;
    model->huge_pages += in_huge_pages ? pages : 0;
    model->anonymous += bytes;
    settle(model);
}

static void write_file(struct cgroup_model *model, double *place, double bytes)
{
    model->charges += bytes / PAGE;
    *place += bytes;
    settle(model);
}

static void take_sample(struct cgroup_model *model)
{
    const struct memory_sample now = { .need = model->anonymous + model->shared,
                                       .anonymous = model->anonymous,
                                       .cache = model->cache,
                                       .charged_peak = model->charged_peak,
                                       .faults = model->faults,
                                       .charges = model->v1 ? model->charges : UNKNOWN,
                                       .huge_pages = model->huge_pages,
                                       .huge_are_nodes = model->v1 };
    double *values = model->usage->values;
    values[JOB_MEMORY_PEAK_MOST] = memory_bound_add(&model->bound, &now, &sizes);
    values[JOB_MEMORY_CHARGED_PEAK] = now.charged_peak;
    values[JOB_MEMORY_USED] = fmax(values[JOB_MEMORY_USED], now.need);
    values[JOB_MEMORY_CACHE] = fmax(values[JOB_MEMORY_CACHE], now.cache);
}

static struct cgroup_model model_new(bool v1, double limit)
{
    struct cgroup_model model = { v1, limit,
                                  .usage = made_usage(&(struct made_job){ .limit = limit }, 0) };
    memory_bound_init(&model.bound);
    model.usage->values[JOB_MEMORY_USED] = UNKNOWN;
    return model;
}

/* The bytes of --mem in the advice, or unknown. */
static double advised(struct job_usage *usage)
{
    g_autoptr(GPtrArray) usages = g_ptr_array_new();
    g_ptr_array_add(usages, usage);
    g_autoptr(record_t) record = record_build(usages, NULL);
    advice_apply(record, &options.advice, NULL);
    const char *line = record->findings->len
                           ? g_array_index(record->findings, struct finding, 0).suggestion
                           : NULL;
    double bytes = UNKNOWN;
    if (line)
        assert_true(units_parse_size(strchr(line, '=') + 1, &bytes, NULL));
    return bytes;
}

static void act(struct cgroup_model *model, GRand *random, double largest)
{
    double bytes = HUGE * floor(largest / HUGE * pow(g_rand_double(random), 3));
    double room = fmin(bytes, model->limit - model->anonymous - model->shared);
    switch (g_rand_int_range(random, 0, 7)) {
    case 0:
        touch(model, room, g_rand_boolean(random));
        break;
    case 1:
        touch(model, room, g_rand_boolean(random));
        model->anonymous -= room;
        break;
    case 2:
        model->anonymous = fmax(model->anonymous - bytes, 0);
        break;
    case 3:
        write_file(model, &model->cache, 8 * bytes);
        break;
    case 4:
        model->cache *= g_rand_boolean(random) ? 0 : 0.5;
        break;
    case 5:
        write_file(model, &model->shared, room);
        break;
    default:
        model->huge_pages += model->v1 ? 1000 : 0; /* another job's */
    }
}

static void the_true_peak_is_within_the_bounds_and_the_advice(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(10);
    unsigned cut = 0, cut_below_the_kernels_peak = 0;
    for (int history = 0; history < 20000; history++) {
        struct cgroup_model model = model_new(history % 2, 16 * GIB);
        double largest = 8 * GIB * g_rand_double(random);
        for (int samples = g_rand_int_range(random, 1, 8); samples > 0; samples--) {
            for (int acts = g_rand_int_range(random, 0, 6); acts > 0; acts--)
                act(&model, random, largest);
            /* A file in tmpfs that is gone again by the sample. */
            double room = model.limit - model.anonymous - model.shared;
            double file = g_rand_int_range(random, 0, 8) ? 0 : fmin(largest / 4, room);
            write_file(&model, &model.shared, file);
            model.shared -= file;
            take_sample(&model);
        }
        struct memory_peak peak = job_usage_memory_peak(model.usage);
        double advice = advised(model.usage);
        if (!(peak.least <= model.true_peak && model.true_peak <= peak.most + 1) ||
            !(peak.least <= peak.likely && peak.likely <= peak.most) || advice < model.true_peak)
            fail_msg("history %d: %g is not in %g to %g, or is above %g", history, model.true_peak,
                     peak.least, peak.most, advice);
        cut += known(advice);
        cut_below_the_kernels_peak += advice < model.charged_peak;
        job_usage_free(model.usage);
    }
    assert_true(cut > 8000);
    assert_true(cut_below_the_kernels_peak > 2000);
}

static void a_spike_after_a_file_was_removed(void **state G_GNUC_UNUSED)
{
    for (int v1 = 0; v1 < 2; v1++) {
        struct cgroup_model model = model_new(v1, 1000 * MIB);
        touch(&model, 11 * MIB, false);
        write_file(&model, &model.cache, 300 * MIB);
        take_sample(&model);
        model.cache = 0;
        touch(&model, 200 * MIB, false);
        model.anonymous -= 200 * MIB;
        take_sample(&model);
        assert_near(job_usage_memory_peak(model.usage).least, 11 * MIB);
        assert_near(job_usage_memory_peak(model.usage).most, (v1 ? 211 : 311) * MIB);
        assert_near(advised(model.usage), (v1 ? 384 : 512) * MIB);
        job_usage_free(model.usage);
    }
}

static void a_job_that_streams_gets_its_saving(void **state G_GNUC_UNUSED)
{
    for (int v1 = 0; v1 < 2; v1++) {
        struct cgroup_model model = model_new(v1, 64 * GIB);
        touch(&model, GIB, false);
        for (int i = 0; i < 10; i++) {
            write_file(&model, &model.cache, 100 * GIB);
            take_sample(&model);
        }
        assert_near(model.charged_peak, 64 * GIB);
        assert_near(advised(model.usage), 1280 * MIB);
        job_usage_free(model.usage);
    }
}

static void counts_that_fall_or_lack_leave_the_kernels_peak(void **state G_GNUC_UNUSED)
{
    struct memory_bound bound;
    memory_bound_init(&bound);
    struct memory_sample now = { MIB, MIB, 99 * MIB, 100 * MIB, 256, UNKNOWN, 0, false, 0 };
    assert_near(memory_bound_add(&bound, &now, &sizes), MIB);
    now.faults = 255;
    assert_near(memory_bound_add(&bound, &now, &sizes), 100 * MIB);
    memory_bound_init(&bound);
    now.faults = UNKNOWN;
    assert_near(memory_bound_add(&bound, &now, &sizes), 100 * MIB);
    now.charged_peak = UNKNOWN;
    assert_unknown(memory_bound_add(&bound, &now, &sizes));
}

int main(void)
{
    load_defaults(&options);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_true_peak_is_within_the_bounds_and_the_advice),
        cmocka_unit_test(a_spike_after_a_file_was_removed),
        cmocka_unit_test(a_job_that_streams_gets_its_saving),
        cmocka_unit_test(counts_that_fall_or_lack_leave_the_kernels_peak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
