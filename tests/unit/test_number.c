#include "unit.h"

#include "util/number.h"

static void digits_stop_at_overflow(void **state G_GNUC_UNUSED)
{
    uint64_t value = 7;
    const char *text = "18446744073709551615x";
    assert_true(scan_digits(&text, &value));
    assert_true(value == UINT64_MAX);
    assert_string_equal(text, "x");

    const char *const refused[] = { "18446744073709551616", "", "-1", " 1" };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        text = refused[i];
        assert_false(scan_digits(&text, &value));
        assert_ptr_equal(text, refused[i]);
        assert_true(value == UINT64_MAX);
    }
}

static void a_count_is_a_whole_word(void **state G_GNUC_UNUSED)
{
    assert_near(parse_count("0"), 0);
    assert_near(parse_count("42\n"), 42);
    assert_near(parse_count("42 kB"), 42);
    const char *const refused[] = { NULL, "", "\n", "max\n", "-1", "1.5", "12x", "0x10", "1e3" };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        assert_unknown(parse_count(refused[i]));
}

static void a_key_is_the_whole_first_word(void **state G_GNUC_UNUSED)
{
    const char *text = "inactive_file 1\nfile_mapped 2\nfile 3\nMemFree:\t  4 kB\nbad x\nempty \n5";
    assert_near(parse_keyed_count(text, "inactive_file"), 1);
    assert_near(parse_keyed_count(text, "file"), 3);
    assert_near(parse_keyed_count(text, "MemFree"), 4);
    const char *const missing[] = { "active_file", "Mem", "bad", "empty", "5" };
    for (size_t i = 0; i < G_N_ELEMENTS(missing); i++)
        assert_unknown(parse_keyed_count(text, missing[i]));
    assert_unknown(parse_keyed_count(NULL, "file"));
}

static void write_range(unsigned first, unsigned last, void *out)
{
    g_string_append_printf(out, "%s%u-%u", ((GString *)out)->len ? "," : "", first, last);
}

static void ranges_are_counted_and_visited(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    const char *const refused[] = { NULL, "", "\n", "0,", ",0", "0-", "3-1", "0-3,x", "0-9999999" };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        assert_unknown(parse_ranges(refused[i], write_range, seen));
    assert_string_equal(seen->str, "");
    assert_near(parse_ranges("0-3,8,10-11\n", write_range, seen), 7);
    assert_string_equal(seen->str, "0-3,8-8,10-11");
}

static void unknown_is_never_zero(void **state G_GNUC_UNUSED)
{
    assert_unknown(add_known(UNKNOWN, UNKNOWN));
    assert_near(add_known(UNKNOWN, 2), 2);
    assert_near(add_known(2, UNKNOWN), 2);
    assert_near(add_known(2, 3), 5);
    assert_false(known(INFINITY));
}

static void counts_agree_with_glib(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 5000; i++) {
        g_autofree char *text = mutated(random, "1234567890123");
        g_autofree char *word = g_strndup(text, strcspn(text, " \t\n\r\f"));
        g_autofree char *line = g_strconcat("keys 1\nkey ", word, "\n", NULL);
        guint64 expected;
        if (g_ascii_string_to_unsigned(word, 10, 0, G_MAXUINT64, &expected, NULL)) {
            assert_true(parse_count(text) == (double)expected);
            assert_true(parse_keyed_count(line, "key") == (double)expected);
        } else {
            assert_unknown(parse_count(text));
            assert_unknown(parse_keyed_count(line, "key"));
        }
    }
}

static void damaged_ranges_are_read_wholly_or_not_at_all(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 0; i < 5000; i++) {
        g_autofree char *text = mutated(random, "0-3,8,10-11,64-127\n");
        g_autoptr(GString) seen = g_string_new(NULL);
        double count = parse_ranges(text, write_range, seen);
        if (known(count))
            assert_near(parse_ranges(seen->str, NULL, NULL), count);
        else
            assert_string_equal(seen->str, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(digits_stop_at_overflow),
        cmocka_unit_test(a_count_is_a_whole_word),
        cmocka_unit_test(a_key_is_the_whole_first_word),
        cmocka_unit_test(ranges_are_counted_and_visited),
        cmocka_unit_test(unknown_is_never_zero),
        cmocka_unit_test(counts_agree_with_glib),
        cmocka_unit_test(damaged_ranges_are_read_wholly_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
