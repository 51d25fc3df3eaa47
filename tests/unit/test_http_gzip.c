#include "unit.h"

#include <zlib.h>

#include "net/http/gzip.h"

static void accept_encoding_is_honoured(void **state G_GNUC_UNUSED)
{
    static const char *const yes[] = { "gzip", "br, GZip", "gzip ; q=0.001", "*", "*;q=0,gzip" };
    static const char *const no[] = { NULL,       "",           "identity",        "notgzip",
                                      "gzip;q=0", "*;q=0, br ", "*, gzip; Q=0.000" };
    for (size_t i = 0; i < G_N_ELEMENTS(yes); i++)
        assert_true(gzip_accepted(yes[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(no); i++)
        assert_false(gzip_accepted(no[i]));
}

static void random_bytes_come_back(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t size = 1; size < 1 << 20; size *= 7) {
        guint8 *bytes = g_malloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = g_rand_int_range(random, 0, 100);
        g_autoptr(GBytes) plain = g_bytes_new_take(bytes, size);
        struct evbuffer *packed = evbuffer_new();
        assert_true(gzip_compress(plain, packed));

        g_autofree guint8 *unpacked = g_malloc(size);
        z_stream stream = { .next_in = evbuffer_pullup(packed, -1),
                            .avail_in = evbuffer_get_length(packed),
                            .next_out = unpacked,
                            .avail_out = size };
        assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
        assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
        assert_memory_equal(unpacked, bytes, size);
        inflateEnd(&stream);
        evbuffer_free(packed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accept_encoding_is_honoured),
        cmocka_unit_test(random_bytes_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
