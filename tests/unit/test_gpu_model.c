#include "unit.h"

#include "model/gpu_model.h"

static void a_type_is_its_part_of_a_card(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *type, *card;
        double fraction;
    } cases[] = {
        { "gh200_3g.72gb", "gh200", 3 / 7.0 },
        { "3g.72gb", "", 3 / 7.0 },
        { "nvidia_gh200_480gb_2g.24gb", "nvidia_gh200_480gb", 2 / 7.0 },
        { "h100_1g.24gb", "h100", 1 / 7.0 },
        { "a100_1g_5gb", "a100", 1 / 7.0 },
        { "A100-3G-20GB", "A100", 3 / 7.0 },
        { "a100_2g10gb", "a100", 2 / 7.0 },
        { "a100_4g", "a100", 4 / 7.0 },
        { "a100_1g.5gb+me", "a100", 1 / 7.0 },
        { "a100_1c_3g_20gb", "a100", 1 / 7.0 },
        { "a100_7g.80gb", "a100", 1 },
        { "1g.6gb", "", 1 / 4.0 },
        { "a30_2g_12gb", "a30", 2 / 4.0 },
        { "rtx_pro_6000_1g.24gb", "rtx_pro_6000", 1 / 4.0 },
        { "2g.48gb", "", 2 / 4.0 },
        { "rtx_pro_5000_1g.24gb", "rtx_pro_5000", 1 / 2.0 },
        { "a100_80g", "a100_80g", 1 },
        { "h100_94gb", "h100_94gb", 1 },
        { "k2_4g", "k2_4g", 1 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *card = gpu_type_card(cases[i].type);
        assert_string_equal(card, cases[i].card);
        assert_near(gpu_type_fraction(cases[i].type), cases[i].fraction);
    }
}

static void a_type_is_short_for_some_models(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][3] = {
        /* The model, types that fit it, and types that do not. */
        { "NVIDIA A100-SXM4-80GB", "a100 A100_80 a10080gb a100_80g_sxm nvidia_a100",
          "a10 a1000 a100_40gb 80gb a100_pcie nvidia gpu" },
        { "Tesla V100-PCIE-32GB", "v100 tesla_v100 v100-32", "v100s p100" },
        { "NVIDIA L40S", "l40s", "l4 l40" },
        { "NVIDIA GeForce RTX 2080 Ti", "rtx2080ti 2080ti rtx_2080_ti", "rtx2080 rtx" },
        { "NVIDIA RTX 6000 Ada Generation", "rtx6000ada", "rtx6000 a6000" },
        { "AMD Instinct MI250X", "mi250x", "mi250" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        for (int column = 1; column <= 2; column++) {
            g_auto(GStrv) types = g_strsplit(cases[i][column], " ", -1);
            for (char **type = types; *type; type++)
                if (gpu_type_fits(*type, cases[i][0]) != (column == 1))
                    fail_msg("%s for %s", *type, cases[i][0]);
        }
}

static void any_name_is_some_part_of_a_card(void **state G_GNUC_UNUSED)
{
    static const char *const pieces[] = { "a100", "a30", "_",  ".", "1",   "7",       "0",
                                          "g",    "c",   "gb", " ", "sxm", "\xc3\xa9" };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 0, 9); count > 0; count--)
            g_string_append(name, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        double fraction = gpu_type_fraction(name->str);
        g_autofree char *card = gpu_type_card(name->str);
        assert_true(fraction >= 1 / 7.0 && fraction <= 1);
        assert_true(g_str_has_prefix(name->str, card) && g_utf8_validate(card, -1, NULL));
        assert_false(gpu_type_fits(name->str, "NVIDIA H100"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_type_is_its_part_of_a_card),
        cmocka_unit_test(a_type_is_short_for_some_models),
        cmocka_unit_test(any_name_is_some_part_of_a_card),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
