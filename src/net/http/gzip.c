#include "net/http/gzip.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WRAPPER 16
#define MEMORY_LEVEL 7 /* about 200 KiB while compressing */
#define PIECE 32000    /* with its bookkeeping, within the 32 KiB that libevent rounds up to */

static bool has_weight(const char *parameter)
{
    return !parameter || g_ascii_strncasecmp(parameter, "q=", 2) != 0 ||
           g_ascii_strtod(parameter + 2, NULL) > 0;
}

bool gzip_accepted(const char *accept_encoding)
{
    if (!accept_encoding)
        return false;
    bool by_wildcard = false;
    g_auto(GStrv) codings = g_strsplit(accept_encoding, ",", 0);
    for (char **coding = codings; *coding; coding++) {
        char *parameter = strchr(*coding, ';');
        if (parameter) {
            *parameter++ = '\0';
            g_strstrip(parameter);
        }
        g_strstrip(*coding);
        if (g_ascii_strcasecmp(*coding, "gzip") == 0)
            return has_weight(parameter);
        if (strcmp(*coding, "*") == 0)
            by_wildcard = has_weight(parameter);
    }
    return by_wildcard;
}

bool gzip_compress(GBytes *plain, struct evbuffer *buffer)
{
    size_t size = 0;
    z_stream stream = { .next_in = g_bytes_get_data(plain, &size) };
    if (size > G_MAXUINT ||
        deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    stream.avail_in = size;

    int result = Z_OK;
    struct evbuffer_iovec space;
    while (result == Z_OK && evbuffer_reserve_space(buffer, PIECE, &space, 1) == 1) {
        stream.next_out = space.iov_base;
        stream.avail_out = space.iov_len;
        result = deflate(&stream, Z_FINISH);
        space.iov_len -= stream.avail_out;
        evbuffer_commit_space(buffer, &space, 1);
    }
    deflateEnd(&stream);
    if (result != Z_STREAM_END)
        evbuffer_drain(buffer, evbuffer_get_length(buffer));
    return result == Z_STREAM_END;
}
