/* nvidia-smi's output, and the JSON in which a reading travels. */
#include "unit.h"

#include "node/sources/gpu/device.h"
#include "node/sources/gpu/encoding.h"
#include "node/sources/gpu/nvidia/smi/document.h"
#include "util/number.h"

#define MIG_DEVICE(index, instance, part, multiprocessors)                                         \
    "<mig_device><index>" #index "</index><gpu_instance_id>" #instance "</gpu_instance_id>"        \
    "<compute_instance_id>" #part "</compute_instance_id><device_attributes><shared>"              \
    "<multiprocessor_count>" #multiprocessors "</multiprocessor_count></shared>"                   \
    "</device_attributes><fb_memory_usage><total>100 MiB</total><used>7 MiB</used>"                \
    "</fb_memory_usage></mig_device>\n"

/* clang-format off */
static const char before_name[] =
    "<?xml version=\"1.0\" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM \"nvsmi_device_v12.dtd\">\n"
    "<nvidia_smi_log><driver_version>570.1</driver_version><attached_gpus>2</attached_gpus>\n"
    "<gpu id=\"00000001:8A:00.0\"><product_name>NVIDIA A100</product_name><uuid>GPU-a</uuid>\n"
    "<mig_devices>" MIG_DEVICE(0, 2, 0, 14) MIG_DEVICE(1, 9, 0, 14) MIG_DEVICE(2, 2, 1, 28)
    "</mig_devices><minor_number>1</minor_number>\n"
    "<fb_memory_usage><total>800 MiB</total><used>14 MiB</used></fb_memory_usage>\n"
    "<bar1_memory_usage><used>3 MiB</used></bar1_memory_usage>\n"
    "<utilization><gpu_util>N/A</gpu_util></utilization>\n"
    "<gpu_power_readings><average_power_draw>N/A</average_power_draw>\n"
    "<instant_power_draw>430.50 W</instant_power_draw></gpu_power_readings>\n"
    "<module_power_readings><instant_power_draw>900 W</instant_power_draw></module_power_readings>\n"
    "<processes>\n<process_info><gpu_instance_id>9</gpu_instance_id><pid>41</pid><type>M+C</type>\n"
    "\t<process_name>";
static const char after_name[] =
    "</process_name>\n<used_memory>5 MiB</used_memory></process_info>\n</processes></gpu>\n";
static const char before_second_name[] =
    "<gpu id=\"00000001:8B:00.0\"><uuid>N/A</uuid><utilization><gpu_util>25 %</gpu_util>\n"
    "<memory_util>4294967295 %</memory_util></utilization>\n"
    "<processes>\n<process_info><pid>43</pid><type>C</type>\n"
    "\t<process_name>";
static const char after_second_name[] =
    "</process_name>\n<used_memory>9 MiB</used_memory></process_info>\n"
    "<process_info><pid>42</pid><type>G</type>\n"
    "\t<process_name>X</process_name>\n<used_memory>N/A</used_memory></process_info>\n"
    "</processes></gpu>";
static const char ending[] = "</nvidia_smi_log>\n";
static const char computing[] = "00000001:8A:00.0, 41, 5\n00000001:8B:00.0, 43, 9\n";
static const char listing[] =
    "GPU 0: NVIDIA A100 (UUID: GPU-a)\n"
    "  MIG 1c.3g.20gb  Device  0: (UUID: MIG-x)\n"
    "  MIG 1g.5gb      Device  1: (UUID: MIG-y)\n"
    "  MIG 2c.3g.20gb  Device  2: (UUID: MIG-z)\n"
    "GPU 1: NVIDIA A100 (UUID: GPU-b)\n"
    "  MIG 7g.40gb     Device  0: (UUID: MIG-other)\n";
/* clang-format on */

struct program {
    const char *names[2]; /* of a process on each card */
    const char *devices, *computing;
};

static char *answer(const char *const *arguments, void *data)
{
    const struct program *program = data;
    if (!g_str_equal(arguments[0], "-q"))
        return g_strdup(g_str_equal(arguments[0], "-L") ? program->devices : program->computing);
    GString *text = g_string_new_len(before_name, strstr(before_name, "<gpu id") - before_name);
    if (!arguments[2] || g_str_equal(arguments[3], "0"))
        g_string_append_printf(text, "%s%s%s", before_name + text->len, program->names[0],
                               after_name);
    if (!arguments[2] || g_str_equal(arguments[3], "1"))
        g_string_append_printf(text, "%s%s%s", before_second_name, program->names[1],
                               after_second_name);
    return g_string_free(g_string_append(text, ending), FALSE);
}

static const struct program usual = { { "app", "app" }, listing, computing };

static char *document_of(const struct program *program)
{
    return answer((const char *[]){ "-q", "-x", NULL }, (void *)program);
}

static struct gpu_reading *parse(const struct program *program)
{
    g_autofree char *text = document_of(program);
    struct gpu_reading *reading = smi_parse(text, answer, (void *)program, NULL);
    assert_non_null(reading);
    assert_int_equal(reading->gpus->len, 4);
    return reading;
}

static struct gpu *at(const struct gpu_reading *reading, unsigned place)
{
    return reading->gpus->pdata[place];
}

static struct gpu_compute_instance *part_of(const struct gpu *gpu, unsigned place)
{
    return &g_array_index(gpu->compute_instances, struct gpu_compute_instance, place);
}

static void reads_cards(void **state G_GNUC_UNUSED)
{
    g_autoptr(gpu_reading) reading = parse(&usual);
    const struct gpu *card = at(reading, 0), *nameless = at(reading, 3);
    assert_string_equal(reading->driver, "570.1");
    assert_string_equal(card->pci, "0001:8a:00.0");
    assert_int_equal(card->minor, 1);
    assert_true(card->mig_enabled);
    assert_near(card->values[GPU_MEMORY_USED], 14 * MIB);
    assert_near(card->values[GPU_POWER], 430.5);
    assert_unknown(card->values[GPU_UTILIZATION]);
    assert_int_equal(card->processes->len, 0);

    assert_string_equal(nameless->label, "1");
    assert_string_equal(nameless->uuid, "");
    assert_near(nameless->values[GPU_UTILIZATION], 0.25);
    assert_unknown(nameless->values[GPU_MEMORY_UTILIZATION]);
    assert_true(gpu_find_process(nameless, 42)->graphics_only);
    assert_true(gpu_find_process(nameless, 42)->unconfirmed);
    assert_near(gpu_find_process(nameless, 43)->memory_bytes, 9 * MIB);
    assert_false(gpu_find_process(nameless, 43)->unconfirmed);
}

static void folds_mig_devices_into_instances(void **state G_GNUC_UNUSED)
{
    g_autoptr(gpu_reading) reading = parse(&usual);
    const struct gpu *large = at(reading, 1), *small = at(reading, 2);
    assert_string_equal(large->label, "0.2");
    assert_string_equal(large->profile, "3g.20gb");
    assert_near(large->fraction, 3.0 / 7);
    assert_near(large->values[GPU_MEMORY_USED], 7 * MIB);
    assert_string_equal(part_of(large, 1)->uuid, "MIG-z");
    assert_near(part_of(large, 1)->part, 2.0 / 3);
    assert_string_equal(small->uuid, "MIG-y");
    assert_string_equal(small->card_uuid, "GPU-a");
    assert_near(part_of(small, 0)->part, 1);
    assert_true(gpu_find_process(small, 41)->mps_client);
}

static void sizes_instances_without_a_listing(void **state G_GNUC_UNUSED)
{
    g_autoptr(gpu_reading) reading = parse(&(struct program){ { "app", "app" }, NULL, NULL });
    assert_string_equal(at(reading, 1)->uuid, "GPU-a");
    assert_near(at(reading, 1)->fraction, 3.0 / 7);
    assert_near(part_of(at(reading, 1), 0)->part, 1.0 / 3);
    assert_near(at(reading, 2)->fraction, 1.0 / 7);
}

/* The reading as text, without the processes for which nothing vouches. */
static char *believed_of(struct gpu_reading *reading)
{
    for (unsigned g = 0; g < reading->gpus->len; g++) {
        GArray *processes = at(reading, g)->processes;
        assert_non_null(processes);
        for (unsigned i = processes->len; i-- > 0;)
            if (g_array_index(processes, struct gpu_process, i).unconfirmed)
                g_array_remove_index(processes, i);
    }
    return gpu_reading_save(reading);
}

static void a_process_name_changes_nothing(void **state G_GNUC_UNUSED)
{
    static const char *const pieces[] = {
        "<",
        "&",
        "\xff",
        "\x01",
        "]]>",
        "<!--",
        "-->",
        "<![CDATA[",
        "&bomb;",
        "<x>",
        "</x>",
        "</gpu>",
        "<gpu>",
        "<gpu id=\"00000001:8B:00.0\">",
        "</nvidia_smi_log>",
        "<attached_gpus>3</attached_gpus>",
        "<processes>",
        "</processes>",
        "<process_name>",
        "</process_name>",
        "<used_memory>1 MiB</used_memory>",
        "</process_info>",
        "<process_info><pid>43</pid><type>G</type>",
        "<process_info><pid>7</pid><type>C</type>",
        "<utilization><gpu_util>0 %</gpu_util></utilization>",
        after_name,
        before_second_name,
        after_second_name,
    };
    g_autoptr(gpu_reading) plain = parse(&usual);
    g_autofree char *expected = believed_of(plain);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 1000; round++) {
        g_autoptr(GString) first = g_string_new(NULL);
        g_autoptr(GString) second = g_string_new(NULL);
        for (int i = g_rand_int_range(random, 0, 16); i > 0; i--)
            g_string_append_printf(g_rand_boolean(random) ? first : second, "%s%s",
                                   pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))],
                                   g_rand_boolean(random) ? "\n" : "");
        g_autoptr(gpu_reading) reading =
            parse(&(struct program){ { first->str, second->str }, listing, computing });
        g_autofree char *found = believed_of(reading);
        assert_string_equal(found, expected);
    }
}

static void a_name_cannot_move_a_process_to_another_instance(void **state G_GNUC_UNUSED)
{
    const char *name = "<process_info><gpu_instance_id>2</gpu_instance_id><pid>41</pid>";
    g_autoptr(gpu_reading) reading =
        parse(&(struct program){ { name, "app" }, listing, computing });
    assert_true(gpu_find_process(at(reading, 1), 41)->unconfirmed);
    assert_non_null(gpu_find_process(at(reading, 2), 41));
}

static void a_name_cannot_crowd_out_the_true_processes(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (int pid = 100; pid < 100 + 2 * GPU_PROCESS_LIMIT; pid++)
        g_string_append_printf(name, "<process_info><pid>%d</pid>", pid);
    g_autoptr(gpu_reading) reading =
        parse(&(struct program){ { "app", name->str }, listing, computing });
    assert_near(gpu_find_process(at(reading, 3), 43)->memory_bytes, 9 * MIB);
}

static void assert_refused(const char *start, const char *piece, int repeats, const char *why)
{
    g_autoptr(GString) text = g_string_new(start);
    while (repeats-- > 0)
        g_string_append(text, piece);
    g_autoptr(GError) error = NULL;
    assert_null(smi_parse(text->str, answer, (void *)&usual, &error));
    assert_contains(error->message, why);
}

static void refuses_bad_documents(void **state G_GNUC_UNUSED)
{
    assert_refused("NVIDIA-SMI has failed\n", "", 0, "NVIDIA-SMI has failed");
    assert_refused("<html/>", "", 0, "root");
    assert_refused("<nvidia_smi_log><gpu>", "", 0, "line 1");
    assert_refused("<!DOCTYPE a [<!ENTITY b \"c\">]><nvidia_smi_log/>", "", 0, "entities");
    assert_refused("<nvidia_smi_log>", "<a>", 40, "limit of 32");
    assert_refused("<nvidia_smi_log>", "<gpu/>", 65, "limit of 64 GPUs");
    assert_refused("<nvidia_smi_log><gpu><mig_devices>", "<mig_device/>", 65, "64 MIG devices");
    assert_refused("<nvidia_smi_log><attached_gpus>1</attached_gpus>", "<gpu/>", 2, "attached");
}

static void too_many_processes_are_unknown(void **state G_GNUC_UNUSED)
{
    for (int count = GPU_PROCESS_LIMIT; count <= GPU_PROCESS_LIMIT + 1; count++) {
        g_autoptr(GString) text = g_string_new("<nvidia_smi_log><gpu id=\"0:1:0.0\"><processes>");
        g_autoptr(GString) lines = g_string_new(NULL);
        for (int pid = 1; pid <= count; pid++) {
            g_string_append_printf(
                text, "<process_info><pid>%d</pid><process_name>a</process_name></process_info>",
                pid);
            g_string_append_printf(lines, "0:1:0.0, %d, 1\n", pid);
        }
        g_string_append(text, "</processes></gpu></nvidia_smi_log>");
        g_autoptr(gpu_reading) reading =
            smi_parse(text->str, answer, &(struct program){ .computing = lines->str }, NULL);
        if (count == GPU_PROCESS_LIMIT)
            assert_int_equal(at(reading, 0)->processes->len, count);
        else
            assert_null(at(reading, 0)->processes);
    }
}

/* Decoding checks labels, order, texts and ranges, so only a sound reading comes back the same. */
static void assert_survives_the_wire(const struct gpu_reading *reading)
{
    g_autofree char *line = gpu_reading_encode(reading, 0);
    assert_ptr_equal(strchr(line, '\n'), line + strlen(line) - 1);
    g_autoptr(gpu_reading) decoded = gpu_reading_decode(line, strlen(line), NULL);
    assert_non_null(decoded);
    g_autofree char *again = gpu_reading_encode(decoded, 0);
    assert_string_equal(again, line);
}

static void damaged_xml_gives_an_error_or_a_sound_reading(void **state G_GNUC_UNUSED)
{
    g_autofree char *whole = document_of(&usual);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int accepted = 0;
    for (int round = 0; round < 3000; round++) {
        g_autofree char *text = round % 4 ? mutated(random, whole) : g_strdup(whole);
        g_autofree char *devices = mutated(random, listing);
        g_autofree char *lines = mutated(random, computing);
        struct program program = { { "app", "app" }, devices, lines };
        g_autoptr(GError) error = NULL;
        g_autoptr(gpu_reading) reading = smi_parse(text, answer, &program, &error);
        assert_true(!reading != !error);
        if (reading) {
            assert_survives_the_wire(reading);
            accepted++;
        }
    }
    assert_in_range(accepted, 760, 2900);
}

static void damaged_json_gives_an_error_or_a_sound_reading(void **state G_GNUC_UNUSED)
{
    g_autoptr(gpu_reading) original = parse(&usual);
    g_autofree char *whole = gpu_reading_encode(original, 0);
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    int accepted = 0;
    for (int round = 0; round < 2000; round++) {
        g_autofree char *text = mutated(random, whole);
        g_autoptr(GError) error = NULL;
        g_autoptr(gpu_reading) reading = gpu_reading_decode(text, strlen(text), &error);
        assert_true(!reading != !error);
        if (reading) {
            assert_survives_the_wire(reading);
            accepted++;
        }
    }
    assert_in_range(accepted, 100, 1900);
}

static void refuses_a_wrong_structure(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        { "{\"version\": 2, \"gpus\": []}", "version 1" },
        { "{\"version\": 1}", "no list" },
        { "{\"version\": 1, \"gpus\": [{\"label\": \"0\"}, {\"label\": \"0\"}]}", "label" },
        { "{\"version\": 1, \"gpus\": [{\"label\": \"0.1\", \"instance\": 1}]}", "its card" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(gpu_reading_decode(cases[i][0], strlen(cases[i][0]), &error));
        assert_contains(error->message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_cards),
        cmocka_unit_test(folds_mig_devices_into_instances),
        cmocka_unit_test(sizes_instances_without_a_listing),
        cmocka_unit_test(a_process_name_changes_nothing),
        cmocka_unit_test(a_name_cannot_move_a_process_to_another_instance),
        cmocka_unit_test(a_name_cannot_crowd_out_the_true_processes),
        cmocka_unit_test(refuses_bad_documents),
        cmocka_unit_test(too_many_processes_are_unknown),
        cmocka_unit_test(damaged_xml_gives_an_error_or_a_sound_reading),
        cmocka_unit_test(damaged_json_gives_an_error_or_a_sound_reading),
        cmocka_unit_test(refuses_a_wrong_structure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
