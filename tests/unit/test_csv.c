#include "unit.h"

#include "util/csv.h"
#include "util/number.h"

static void text_is_quoted_and_never_a_formula(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        { NULL, "" },
        { "gromacs/2018.3", "gromacs/2018.3" },
        { "a,b", "\"a,b\"" },
        { "a;=b", "\"a;=b\"" },
        { "say \"hi\"", "\"say \"\"hi\"\"\"" },
        { "two\nlines", "\"two\nlines\"" },
        { "=1+1", "'=1+1" },
        { "@SUM(A1,A2)", "\"'@SUM(A1,A2)\"" },
        { " -1", "\"' -1\"" },
        { "\t+1", "\"'\t+1\"" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) out = g_string_new("");
        csv_append_text(out, cases[i][0]);
        assert_string_equal(out->str, cases[i][1]);
    }
}

static void unknown_numbers_are_empty(void **state G_GNUC_UNUSED)
{
    const double values[] = { 98.147, UNKNOWN, 0, INFINITY, -2, 0.1 + 0.2, 1099511627776 };
    g_autoptr(GString) out = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        csv_append_number(out, values[i]);
        g_string_append_c(out, ',');
    }
    assert_string_equal(out->str, "98.147,,0,,-2,0.3,1099511627776,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_quoted_and_never_a_formula),
        cmocka_unit_test(unknown_numbers_are_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
