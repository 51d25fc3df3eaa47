/* Seeded property tests of the container schedulers' parsers, and the Mesos master's document. */
#include "unit.h"

#include "format/compat/mesos.h"
#include "scheduler/devices.h"
#include "scheduler/scheduler.h"
#include "util/json.h"
#include "util/number.h"

#define ROUNDS 3000

static void a_path_gives_a_whole_identity_or_none(void **state G_GNUC_UNUSED)
{
    const char *const paths[] = { "hadoop-yarn/container_e17_1410901177871_0001_01_000005",
                                  "pbs_jobs.service/jobid/2025[0].server", "mesos/0b7e-11" };
    struct site *site = site_new(&(struct options){ .hostname = "n1" }, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t round = 0; round < ROUNDS; round++) {
        const char *clean = paths[round % G_N_ELEMENTS(paths)];
        g_autofree char *path = round < 3 ? g_strdup(clean) : mutated(random, clean);
        struct job_identity identity;
        job_identity_init(&identity);
        if (scheduler_of_job(site, path, &identity)) {
            assert_true(identity.id && *identity.id && g_utf8_validate(identity.id, -1, NULL));
            assert_int_equal(identity.array_id != NULL, identity.array_index >= 0);
        } else {
            assert_true(round >= 3 && !identity.id && !identity.array_id && !identity.cluster);
        }
        job_identity_clear(&identity);
    }
    site_unref(site);
}

static void a_device_list_names_just_its_gpus(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < ROUNDS; round++) {
        int minors = g_rand_int_range(random, 0, 256), found = 0;
        g_autoptr(GString) list = g_string_new("c *:* m\nb 195:1 rwm\nc 1:3 rwm\nc 195:255 rwm\n");
        for (int minor = 0; minor < 8; minor++)
            g_string_append_printf(list, "c 195:%d %s\n", minor, minors >> minor & 1 ? "rw" : "m");
        struct job_description job;
        job_description_init(&job);
        assert_true(devices_describe(list->str, &job));
        for (unsigned i = 0; i < job.claims->len; i++)
            found |= 1 << g_array_index(job.claims, struct gpu_claim, i).number;
        assert_int_equal(found, minors);

        g_autofree char *broken = mutated(random, list->str);
        devices_describe(broken, &job);
        assert_in_range(job.claims->len, 0, 12);
        const char *const open[] = { "a *:* rwm\n", "c *:* rwm\n", "c 195:* rw\n" };
        assert_false(devices_describe(g_string_append(list, open[round % 3])->str, &job));
        job_description_clear(&job);
    }
}

static void a_declared_resource_is_plain_or_refused(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *item = mutated(random, "Fpga_cards=12.5");
        g_autoptr(GError) error = NULL;
        struct declared_resources declared;
        if (!declared_parse(&declared, (char *[]){ item, NULL }, &error)) {
            assert_contains(error->message, "--resource");
            continue;
        }
        assert_true(g_regex_match_simple("^[a-z][a-z0-9_]*$", declared.list[0].name, 0, 0));
        assert_true(known(declared.list[0].capacity) && declared.list[0].capacity >= 0);
    }
}

static void the_master_has_the_clusters_sums(void **state G_GNUC_UNUSED)
{
    const struct resource resources[] = { { "mem", { 64 * GIB, 16 * GIB } },
                                          { "cpus", { 32, UNKNOWN } },
                                          { "fpgas", { 4, 1 } } };
    g_autoptr(GString) text = g_string_new(NULL);
    export_mesos_master(&(struct mesos_cluster){ .resources = resources,
                                                 .resource_count = G_N_ELEMENTS(resources),
                                                 .nodes_active = 2,
                                                 .tasks_failed = 3 },
                        text);
    g_autoptr(json_t) master = json_loads(text->str, 0, NULL);
    assert_near(json_get_measure(master, "master/mem_total"), 65536);
    assert_near(json_get_measure(master, "master/mem_percent"), 0.25);
    assert_near(json_get_measure(master, "master/fpgas_used"), 1);
    assert_near(json_get_measure(master, "master/gpus_percent"), 0);
    assert_near(json_get_measure(master, "master/disk_revocable_total"), 0);
    assert_near(json_get_measure(master, "master/elected"), 1);
    assert_near(json_get_measure(master, "master/slaves_active"), 2);
    assert_near(json_get_measure(master, "master/tasks_failed"), 3);
    assert_null(json_object_get(master, "master/cpus_used"));
    assert_true(json_get_measure(master, "system/mem_total_bytes") > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_gives_a_whole_identity_or_none),
        cmocka_unit_test(a_device_list_names_just_its_gpus),
        cmocka_unit_test(a_declared_resource_is_plain_or_refused),
        cmocka_unit_test(the_master_has_the_clusters_sums),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
