#include "unit.h"

#include "format/text_writer.h"

static void assert_written(double value, int decimals, const char *expected)
{
    char text[NUMBER_TEXT_SIZE];
    *write_number(text, value, decimals) = '\0';
    assert_string_equal(text, expected);
}

static void numbers_are_short_and_exact(void **state G_GNUC_UNUSED)
{
    assert_written(0, 6, "0");
    assert_written(0.05, 6, "0.05");
    assert_written(1.9999999, 6, "2");
    assert_written(-3.25, 3, "-3.25");
    assert_written(9007199254740992, 0, "9007199254740992");
    assert_written(1e19, 0, "1e+19");
}

static void numbers_agree_with_strtod(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        double value = pow(10, g_rand_double_range(random, -8, 20));
        int decimals = g_rand_int_range(random, 0, 7);
        char text[NUMBER_TEXT_SIZE];
        *write_number(text, value, decimals) = '\0';
        double error = fabs(g_ascii_strtod(text, NULL) - value);
        assert_true(error <= 0.5001 * pow(10, -decimals) + value * 1e-15);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(numbers_are_short_and_exact),
                                        cmocka_unit_test(numbers_agree_with_strtod) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
