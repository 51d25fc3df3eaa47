#include <string.h>

#include "net/address.h"
#include "unit.h"
#include "util/error.h"

static const struct {
    const char *typed, *url, *host;
    int port;
} cases[] = {
    { "hub", "http://hub:10771", "hub", 10771 },
    { "hub.example:80/", "http://hub.example:80", "hub.example", 80 },
    { "HTTPS://hub/gauge//", "https://hub/gauge", "hub", 443 },
    { "http://[::1]:99", "http://[::1]:99", "::1", 99 },
};

static void addresses_as_people_type_them(void **state G_GNUC_UNUSED)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct address address;
        assert_true(address_parse(&address, cases[i].typed, 10771, NULL));
        assert_string_equal(address.url, cases[i].url);
        assert_string_equal(address.host, cases[i].host);
        assert_int_equal(address.port, cases[i].port);
        address_clear(&address);
    }
}

static void only_loopback_is_plain_text_unless_it_says_so(void **state G_GNUC_UNUSED)
{
    static const char *const urls[][2] = {
        { "hub", "https://hub:10771" },
        { "192.0.2.1:80/gauge", "https://192.0.2.1:80/gauge" },
        { "[2001:db8::1]", "https://[2001:db8::1]:10771" },
        { "[::ffff:192.0.2.1]", "https://[::ffff:192.0.2.1]:10771" },
        { "localhost.example", "https://localhost.example:10771" },
        { "127.0.0.1.example", "https://127.0.0.1.example:10771" },
        { "http://hub:10771", "http://hub:10771" },
        { "LocalHost/gauge", "http://LocalHost:10771/gauge" },
        { "127.8.0.1:99", "http://127.8.0.1:99" },
        { "[::1]", "http://[::1]:10771" },
        { "[::ffff:127.0.0.1]:99", "http://[::ffff:127.0.0.1]:99" },
        { "https://localhost", "https://localhost" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++) {
        struct address address;
        assert_true(address_parse_secure(&address, urls[i][0], 10771, NULL));
        assert_string_equal(address.url, urls[i][1]);
        assert_int_equal(address.tls, g_str_has_prefix(urls[i][1], "https:"));
        address_clear(&address);
    }
}

static void what_is_no_address_is_wrong_usage(void **state G_GNUC_UNUSED)
{
    static const char *const texts[] = {
        "ftp://hub", ":10771", "hub:0",    "hub:99999",
        "hub:port",  "a b",    "hub/?a=1", "http://me:secret@hub"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        struct address address;
        g_autoptr(GError) error = NULL;
        assert_false(address_parse(&address, texts[i], 10771, &error));
        assert_true(error_is(error, ERROR_USAGE));
        assert_null(strstr(error->message, "secret"));
    }
}

static void nothing_that_is_taken_can_break_a_request(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (size_t i = 0; i < 5000; i++) {
        g_autofree char *text = mutated(random, cases[i % G_N_ELEMENTS(cases)].typed);
        struct address address;
        if (!address_parse(&address, text, 10771, NULL))
            continue;
        assert_in_range(address.port, 1, 65535);
        for (const char *at = address.url; *at; at++)
            assert_true(g_ascii_isgraph(*at));
        address_clear(&address);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_as_people_type_them),
        cmocka_unit_test(only_loopback_is_plain_text_unless_it_says_so),
        cmocka_unit_test(what_is_no_address_is_wrong_usage),
        cmocka_unit_test(nothing_that_is_taken_can_break_a_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
