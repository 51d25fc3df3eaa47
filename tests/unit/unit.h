/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <math.h>

#define assert_near(actual, expected)                                                              \
    do {                                                                                           \
        double actual_ = (actual), expected_ = (expected);                                         \
        if (!(fabs(actual_ - expected_) <= 1e-9 * fmax(1, fabs(expected_))))                       \
            fail_msg("%s is %.12g, not %.12g", #actual, actual_, expected_);                       \
    } while (0)

#define assert_unknown(value) assert_true(isnan(value))

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr((text), (part)))                                                               \
            fail_msg("\"%s\" lacks \"%s\"", (text), (part));                                       \
    } while (0)

/* A copy of text with a few bytes changed, dropped, repeated or cut off, for property tests. */
static inline char *mutated(GRand *random, const char *text)
{
    static const char likely[] = "0123456789 \n,:;=-[]()/.*\"\\";
    GString *copy = g_string_new(text);
    for (int edits = g_rand_int_range(random, 1, 5); edits > 0 && copy->len > 0; edits--) {
        gssize at = g_rand_int_range(random, 0, (int)copy->len);
        switch (g_rand_int_range(random, 0, 6)) {
        case 0:
            copy->str[at] = (char)g_rand_int_range(random, 1, 256);
            break;
        case 1:
            g_string_erase(copy, at, 1);
            break;
        case 2:
            g_string_insert(copy, at, "99999999999999999999");
            break;
        case 3:
            g_string_truncate(copy, at);
            break;
        default:
            g_string_insert_c(copy, at, likely[g_rand_int_range(random, 0, sizeof likely - 1)]);
        }
    }
    return g_string_free(copy, FALSE);
}
