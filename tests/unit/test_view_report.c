#include "test_advice_jobs.h"

#include <locale.h>

#include "cli/report/report.h"
#include "format/record_json.h"
#include "term/width.h"

/* Nodes with two GPUs and two rails each, and one of everything that a report can show. */
static json_t *busy_record(unsigned nodes)
{
    const struct made_job job = { .state = "completed",
                                  .nodes = nodes,
                                  .time_limit = 24 * HOUR,
                                  .cpus = 16,
                                  .busy = 12,
                                  .memory = 9 * GIB,
                                  .limit = 64 * GIB };
    g_autoptr(GPtrArray) usages = made_usages(&job);
    for (unsigned i = 0; i < nodes; i++) {
        struct job_usage *node = usages->pdata[i];
        node->identity.name =
            g_strdup("模型 a name that is longer than any title has room for, by far");
        node->identity.user = g_strdup("alice");
        node->values[JOB_ENERGY_CPU] = node->values[JOB_ENERGY_GPU] = 9e5;
        made_gpu(node, 0.9, 30 * GIB);
        made_gpu(node, 0, UNKNOWN);
        made_rail(node, "mlx5_0:1", "infiniband", 1000 * GIB);
        made_rail(node, "mlx5_1:1", "infiniband", 0);
    }
    struct options options;
    load_defaults(&options);
    g_autoptr(record_t) record = made_record(&job, usages);
    advice_apply(record, &options.advice, NULL);
    record_price(record, &(struct tariff){ 0.3, 400, "EUR" });
    options_clear(&options);
    json_t *json = record_json(record, true);
    json_object_set_new(json, "time_zone", json_string("Europe/Berlin"));
    return json;
}

static char *report(const json_t *record, const char *series_text, int width)
{
    g_autoptr(json_t) series = series_text ? json_loads(series_text, 0, NULL) : NULL;
    GString *out = g_string_new(NULL);
    g_setenv("COLUMNS", units_number(width).text, TRUE);
    FILE *stream = fopen("/dev/null", "w");
    report_write(out, record, series, stream);
    fclose(stream);
    assert_true(g_utf8_validate(out->str, -1, NULL));
    g_auto(GStrv) lines = g_strsplit(out->str, "\n", -1);
    for (char **line = lines; *line; line++)
        assert_true(width_of(*line) <= width && !g_str_has_suffix(*line, " "));
    return g_string_free(out, FALSE);
}

static void a_report_has_every_part(void **state G_GNUC_UNUSED)
{
    g_autoptr(json_t) record = busy_record(2);
    g_autofree char *text =
        report(record,
               "{\"series\": [{\"name\": \"cpus_busy\", \"mean\": [0, 16, null, 32]},"
               " {\"name\": \"cpus_busy\", \"node\": \"n1\", \"mean\": [99, 99, 99, 99]}]}",
               80);
    const char *const usages[] = {
        "2026-11-03 14:05 to 15:05 (Europe/Berlin)",
        "75%  24 of 32 CPUs busy",
        "9.0G of 64G on n1, the fullest; 18G in all",
        "▁▅",
        "█  up to 32",
        "1.0 kWh, 0.30 EUR, 400 g of CO2 (measured; CPUs and GPUs only)",
        "1.0T sent",
        "\nrail-imbalance",
        ("\n#SBATCH --nodes=2\n#SBATCH --mincpus=16\n#SBATCH --gres=gpu:1\n#SBATCH --mem=12G\n"
         "#SBATCH --time=01:30:00\n")
    };
    for (size_t i = 0; i < G_N_ELEMENTS(usages); i++)
        assert_contains(text, usages[i]);
}

static void many_nodes_take_no_more_room(void **state G_GNUC_UNUSED)
{
    g_autoptr(json_t) record = busy_record(500);
    for (int width = 40; width <= 120; width += 10) {
        g_autofree char *text = report(record, NULL, width);
        assert_true(strlen(text) < 4000);
        assert_contains(text, "of 1000 GPUs");
    }
}

/* A hub of another version may leave out any field, or change its type. */
static void odd_fields_do_no_harm(void **state G_GNUC_UNUSED)
{
    g_autoptr(json_t) record = busy_record(2);
    g_autoptr(json_t) odd = json_loads("[null, -1, 1e300, 0, \"\\u001b[2J\", [1], {}]", 0, NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int i = 0; i < 300; i++) {
        g_autoptr(json_t) copy = json_copy(record);
        const char *key;
        json_t *value;
        json_object_foreach (record, key, value)
            if (g_rand_int_range(random, 0, 4) == 0)
                json_object_set(copy, key, json_array_get(odd, g_rand_int_range(random, 0, 7)));
        g_autofree char *text =
            report(copy, "{\"series\": [{\"name\": \"cpus_busy\", \"mean\": [0, 0, -1]}]}", 80);
        assert_null(strchr(text, '\033'));
    }
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_has_every_part),
        cmocka_unit_test(many_nodes_take_no_more_room),
        cmocka_unit_test(odd_fields_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
