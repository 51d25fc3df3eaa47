#include "test_view_snapshot.h"

#include "cli/view/gpu_table.h"
#include "cli/view/gpu_use.h"

static void assert_states(const scene *node, const char *expected)
{
    g_autoptr(GArray) uses = gpu_uses(&node->snapshot);
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < uses->len; i++)
        g_string_append_printf(names, "%s%s", i ? " " : "",
                               gpu_state_name(g_array_index(uses, struct gpu_use, i).state));
    assert_string_equal(names->str, expected);
}

static char *table_of(const scene *node)
{
    GString *out = g_string_new(NULL);
    gpu_table_write(&node->snapshot, out);
    return g_string_free(out, FALSE);
}

static void a_gpu_is_idle_only_if_known_to_be(void **state G_GNUC_UNUSED)
{
    g_autoptr(scene) node = scene_new();
    struct job *job = scene_job(node, 1, "alice", 1);
    scene_use(job, scene_gpu(node, 0.9), 1, 0.9);
    scene_use(job, scene_gpu(node, 0), 1, 0);
    struct gpu *mute = scene_gpu(node, UNKNOWN);
    assert_false(job_gpu_is_idle(scene_use(job, mute, 1, UNKNOWN)));
    scene_use(job, scene_gpu(node, 0.5), 0, 0.5);
    scene_gpu(node, UNKNOWN)->values[GPU_UP] = 0;
    assert_states(node, "busy idle held trespass lost");
    mute->values[GPU_SM_ACTIVITY] = 0;
    assert_states(node, "busy idle idle trespass lost");
}

static void a_gpu_is_free_only_if_known_to_be(void **state G_GNUC_UNUSED)
{
    g_autoptr(scene) node = scene_new();
    struct job *job = scene_job(node, 1, "alice", 1);
    struct gpu *gpu = scene_gpu(node, 0);
    assert_states(node, "free");
    job->values[JOB_GPUS] = UNKNOWN;
    assert_states(node, "-");
    gpu->processes = g_array_new(FALSE, TRUE, sizeof(struct gpu_process));
    g_array_set_size(gpu->processes, 2);
    assert_states(node, "in-use");
    g_autofree char *text = table_of(node);
    assert_matches(text, "^0 .* 2 other processes$");
}

static void an_instance_of_a_held_card_is_not_free(void **state G_GNUC_UNUSED)
{
    g_autoptr(scene) node = scene_new();
    struct gpu *card = scene_gpu(node, UNKNOWN);
    card->mig_enabled = true;
    scene_gpu(node, UNKNOWN)->instance = 1;
    assert_states(node, "mig free");
    scene_use(scene_job(node, 1, "alice", 1), card, 1, UNKNOWN);
    assert_states(node, "mig -");
}

static void each_job_on_a_gpu_has_a_row(void **state G_GNUC_UNUSED)
{
    g_autoptr(scene) node = scene_new();
    struct gpu *gpu = scene_gpu(node, 0.9);
    gpu->values[GPU_POWER] = 299.6;
    scene_use(scene_job(node, 1, "alice", 1), gpu, 0.5, 0.6)->values[JOB_GPU_MEMORY_USED] = GIB;
    scene_use(scene_job(node, 2, "bob", 1), gpu, 0.25, 0);
    scene_use(scene_job(node, 3, NULL, 1), gpu, 0, 0.3);
    strcpy(scene_use(scene_job(node, 4, "bob", 1), NULL, 1, UNKNOWN)->claim, "7\x1b");
    g_autofree char *text = table_of(node);
    assert_matches(text, "^0 +NVIDIA A100 +trespass +90% +- +- +300W +- +1 +alice +0.5 shard +60% "
                         "1.0G\n"
                         " +2 +bob +0.25 shard +0% - idle\n"
                         " +3 +- +no +30% - trespass\n\n"
                         "Job 4 \\(bob\\) holds GPU 7\xEF\xBF\xBD, which the driver does not list");
}

static void no_list_is_not_the_same_as_no_gpus(void **state G_GNUC_UNUSED)
{
    g_autoptr(scene) node = scene_new();
    node->reading->problem = g_strdup("the driver hangs");
    g_autofree char *unknown = table_of(node);
    assert_string_equal(unknown, "The GPUs of n1 cannot be listed.\nReason: the driver hangs\n");
    node->reading->presence = GPUS_NONE;
    g_autofree char *none = table_of(node);
    assert_contains(none, "No GPUs were found on n1.\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpu_is_idle_only_if_known_to_be),
        cmocka_unit_test(a_gpu_is_free_only_if_known_to_be),
        cmocka_unit_test(an_instance_of_a_held_card_is_not_free),
        cmocka_unit_test(each_job_on_a_gpu_has_a_row),
        cmocka_unit_test(no_list_is_not_the_same_as_no_gpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
