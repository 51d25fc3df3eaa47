#include "unit.h"

#include "term/bar.h"
#include "term/canvas.h"
#include "term/table.h"
#include "util/number.h"

static void assert_bar(double usage, bool unicode, const char *expected)
{
    g_autoptr(GString) bar = g_string_new(NULL);
    bar_append(bar, usage, 4, unicode);
    assert_string_equal(bar->str, expected);
}

static void a_bar_tells_none_from_little_and_unknown(void **state G_GNUC_UNUSED)
{
    assert_bar(0, true, "····");
    assert_bar(0.0001, true, "▏···");
    assert_bar(0.375, true, "█▌··");
    assert_bar(0.9999, true, "███▉");
    assert_bar(1e300, true, "████");
    assert_bar(UNKNOWN, true, "    ");
    assert_bar(-1, false, "....");
    assert_bar(0.5, false, "##..");
    assert_bar(1, false, "####");
}

static void a_bar_has_its_width_and_grows_with_its_part(void **state G_GNUC_UNUSED)
{
    for (int width = 0; width < 30; width++)
        for (int percent = 0, before = 0; percent <= 100; percent++) {
            g_autoptr(GString) bar = g_string_new(NULL);
            int filled = bar_append(bar, percent / 100.0, width, width % 2);
            assert_int_equal(width_of(bar->str), width);
            assert_true(filled >= before && filled <= width);
            before = filled;
        }
}

static void assert_field(const char *text, enum align align, const char *expected)
{
    struct canvas canvas;
    canvas_init(&canvas, 80, 1, true);
    canvas_field(&canvas, STYLE_PLAIN, text, 4, align);
    assert_int_equal(canvas.column, 4);
    assert_string_equal(g_array_index(canvas.spans, struct canvas_span, 0).text, expected);
    canvas_clear(&canvas);
}

static void a_field_is_padded_or_cut_by_columns(void **state G_GNUC_UNUSED)
{
    assert_field("ab", ALIGN_RIGHT, "  ab");
    assert_field("abcd", ALIGN_LEFT, "abcd");
    assert_field("abcde", ALIGN_LEFT, "abc…");
    assert_field("計算機", ALIGN_LEFT, "計… ");
    assert_field("e\xCC\x81", ALIGN_LEFT, "e\xCC\x81   ");
    assert_field("\x1b[m", ALIGN_LEFT, "\xEF\xBF\xBD[m ");
}

static void a_table_lines_up_with_no_trailing_space(void **state G_GNUC_UNUSED)
{
    g_autoptr(table) plain = table_new();
    table_column(plain, "NAME", ALIGN_LEFT);
    table_column(plain, "N", ALIGN_RIGHT);
    table_column(plain, "NOTE", ALIGN_LEFT);
    const char *const cells[] = { "計算機", "10", TABLE_BLANK, "a\nb", NULL, "x" };
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        table_cell(plain, cells[i]);
    g_autoptr(GString) out = g_string_new(NULL);
    table_write(plain, out);
    assert_string_equal(out->str, "NAME     N  NOTE\n"
                                  "計算機  10\n"
                                  "a b      -  x\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bar_tells_none_from_little_and_unknown),
        cmocka_unit_test(a_bar_has_its_width_and_grows_with_its_part),
        cmocka_unit_test(a_field_is_padded_or_cut_by_columns),
        cmocka_unit_test(a_table_lines_up_with_no_trailing_space),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
