#include "unit.h"

#include "util/text.h"

#define BAD "\xEF\xBF\xBD"

static void assert_cleaned(const char *bytes, size_t limit, const char *expected)
{
    g_autofree char *clean = text_clean(bytes, limit);
    assert_string_equal(clean, expected);
}

static void ordinary_text_is_kept(void **state G_GNUC_UNUSED)
{
    assert_cleaned("", 10, "");
    assert_cleaned("größe \"計算\" \\ %s", 100, "größe \"計算\" \\ %s");
    assert_null(text_clean(NULL, 10));
}

static void what_a_terminal_obeys_is_replaced(void **state G_GNUC_UNUSED)
{
    assert_cleaned("a\tb\r\nc", 100, "a b  c");
    assert_cleaned("\x1b[2J\a\x7f", 100, BAD "[2J" BAD BAD);
    assert_cleaned("\xC2\x9Bm", 100, BAD "m");
    assert_cleaned("x\xFFy\xC3", 100, "x" BAD "y" BAD);
    const gunichar reordering[] = { 0x2028, 0x202A, 0x202E, 0x2066, 0x2069 };
    for (size_t i = 0; i < G_N_ELEMENTS(reordering); i++) {
        g_autofree char *text = g_ucs4_to_utf8(&reordering[i], 1, NULL, NULL, NULL);
        assert_cleaned(text, 100, BAD);
    }
}

static void a_cut_falls_between_characters(void **state G_GNUC_UNUSED)
{
    assert_cleaned("abc", 0, "");
    assert_cleaned("abc", 3, "abc");
    assert_cleaned("a計算", 6, "a計");
    assert_cleaned("a😀😀😀", 8, "a😀");
    assert_cleaned("a\xFF", 3, "a");
}

static void any_bytes_give_one_clean_line(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 5000; i++) {
        g_autofree char *bytes = mutated(random, "größe\t計算\x1b[0m😀\n");
        size_t limit = (size_t)g_rand_int_range(random, 0, 40);
        g_autofree char *clean = text_clean(bytes, limit);
        g_autofree char *whole = text_clean(bytes, 1000);
        assert_true(strlen(clean) <= limit);
        assert_true(g_utf8_validate(clean, -1, NULL));
        assert_true(g_str_has_prefix(whole, clean));
        for (const char *at = clean; *at; at = g_utf8_next_char(at))
            assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
        assert_cleaned(clean, limit, clean);
    }
}

static void prefixes_and_paths(void **state G_GNUC_UNUSED)
{
    assert_string_equal(text_after("job_42", "job_"), "42");
    assert_string_equal(text_after("job_", "job_"), "");
    assert_null(text_after("job", "job_"));
    assert_string_equal(text_last_component("a/b/c"), "c");
    assert_string_equal(text_last_component("c"), "c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_text_is_kept),
        cmocka_unit_test(what_a_terminal_obeys_is_replaced),
        cmocka_unit_test(a_cut_falls_between_characters),
        cmocka_unit_test(any_bytes_give_one_clean_line),
        cmocka_unit_test(prefixes_and_paths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
