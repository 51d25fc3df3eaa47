#include "unit.h"

#include <string.h>

#include "cli/fabric/usnic/usnic.h"

#define COUNTS                                                                                     \
    "ST(P+D)/F/C/R(T+F)/A:    9000(    2000+    7000)/    5000/    2955/  45(  40+   5)/    "      \
    "1000, "                                                                                       \
    "RcvTot/Chk/F/C/L/H/D/BF/A:    8000/gB/    4000/    2980/   2+ 1/  11/   6/  1000 "
#define COMPLETIONS "Comp:T(A/F/C/R)    17000(    1000/    5000/    3000/    8000), "
#define ERRORS "OA/DA    3/   4 CRC:   7 "

static const char *const formats[] = {
    "[n7:00421]   12:MCW:  3, " COUNTS ERRORS "PML S/CB/Diff: 500/ 512= -12",
    "[n7:00421]   manual:MCW:  3, usnic_0, " COUNTS ERRORS "PML S:0, Win!A/R:8192/   0 8192/   0",
    "[n7:00421] final:MCW:  3, usnic_0, " COUNTS COMPLETIONS ERRORS "PML S/CB/Diff: 512/ 400= 112",
};
static const double expected[USNIC_COUNTER_COUNT] = { 9000, 45, 40, 5, 8000, 3, 11, 6, 7 };

static void all_three_formats_are_read(void **state G_GNUC_UNUSED)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        struct usnic_line line;
        assert_true(usnic_parse(formats[i], &line));
        assert_string_equal(line.host, "n7");
        assert_string_equal(line.device, i ? "usnic_0" : "");
        assert_int_equal(line.pid, 421);
        assert_int_equal(line.rank, 3);
        assert_memory_equal(line.counts, expected, sizeof expected);
    }
}

static void a_line_cut_anywhere_is_refused(void **state G_GNUC_UNUSED)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        for (size_t length = 1; length < strlen(formats[i]); length++) {
            struct usnic_line line;
            g_autofree char *start = g_strndup(formats[i], length);
            assert_false(usnic_parse(start, &line));
            assert_false(usnic_parse(formats[i] + length, &line));
        }
}

static void a_line_inside_another_never_mixes_their_counts(void **state G_GNUC_UNUSED)
{
    for (int at = 0; at < (int)strlen(formats[2]); at++) {
        g_autofree char *text =
            g_strdup_printf("%.*s%s\n%s\n", at, formats[2], formats[0], formats[2] + at);
        g_autoptr(usnic_tally) tally = usnic_tally_new(false);
        usnic_tally_feed(tally, text, strlen(text));
        g_autoptr(GArray) rows = usnic_tally_rows(tally);
        assert_int_equal(rows->len, at == 0 ? 2 : 1);
        assert_memory_equal(g_array_index(rows, struct usnic_row, 0).counts, expected,
                            sizeof expected);
    }
}

static void garbled_output_in_any_pieces_is_safe(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 5000; i++) {
        g_autofree char *line = mutated(random, formats[i % G_N_ELEMENTS(formats)]);
        g_string_append_printf(text, "%s\n", line);
    }
    g_autoptr(usnic_tally) whole = usnic_tally_new(false);
    g_autoptr(usnic_tally) pieces = usnic_tally_new(false);
    usnic_tally_feed(whole, text->str, text->len);
    for (size_t at = 0, length; at < text->len; at += length) {
        length = g_rand_int_range(random, 1, 700);
        usnic_tally_feed(pieces, text->str + at, MIN(length, text->len - at));
    }
    assert_true(whole->lines > 0 && whole->skipped > whole->lines);
    assert_int_equal(pieces->lines, whole->lines);
    assert_int_equal(pieces->skipped, whole->skipped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_three_formats_are_read),
        cmocka_unit_test(a_line_cut_anywhere_is_refused),
        cmocka_unit_test(a_line_inside_another_never_mixes_their_counts),
        cmocka_unit_test(garbled_output_in_any_pieces_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
