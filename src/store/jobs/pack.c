#include "store/jobs/pack.h"

#include <string.h>
#include <zlib.h>

#include "util/number.h"

static uint32_t checksum(const void *bytes, size_t size)
{
    return GUINT32_TO_LE(crc32(pack_stamp, bytes, size));
}

GString *pack_write(pack_function *function, const void *value)
{
    struct pack pack = { .out = g_string_new(NULL) };
    function(&pack, (void *)value);
    uint32_t sum = checksum(pack.out->str, pack.out->len);
    return g_string_append_len(pack.out, (const char *)&sum, sizeof sum);
}

bool pack_read(struct sql_value bytes, pack_function *function, void *value)
{
    if (bytes.size < sizeof(uint32_t))
        return false;
    size_t size = bytes.size - sizeof(uint32_t);
    uint32_t sum = checksum(bytes.bytes, size);
    if (memcmp(&sum, bytes.bytes + size, sizeof sum) != 0)
        return false;
    const uint8_t *start = (const uint8_t *)bytes.bytes;
    struct pack pack = { .in = { start, start + size } };
    function(&pack, value);
    return !pack.failed && pack.in.at == pack.in.end;
}

void pack_integer(struct pack *pack, uint64_t *value)
{
    if (pack->out)
        wire_put_varint(pack->out, *value);
    else
        pack->failed |= !wire_get_varint(&pack->in, value);
}

void pack_count(struct pack *pack, unsigned *value)
{
    uint64_t wide = *value;
    pack_integer(pack, &wide);
    *value = wide;
}

void pack_flag(struct pack *pack, bool *value)
{
    uint64_t wide = *value;
    pack_integer(pack, &wide);
    *value = wide;
}

/* With its bytes swapped, a round number is a short varint. Unknown is 0. */
void pack_numbers(struct pack *pack, double *values, size_t count)
{
    for (double *value = values; value < values + count; value++) {
        uint64_t bits;
        memcpy(&bits, value, sizeof bits);
        uint64_t packed = isnan(*value) ? 0 : GUINT64_SWAP_LE_BE(bits) + 1;
        pack_integer(pack, &packed);
        bits = GUINT64_SWAP_LE_BE(packed - 1); /* with all bits set, it is a NaN */
        memcpy(value, &bits, sizeof bits);
    }
}

/* Whatever is counted takes at least a byte each. */
static uint64_t pack_size(struct pack *pack, uint64_t size)
{
    pack_integer(pack, &size);
    pack->failed |= !pack->out && size > (uint64_t)(pack->in.end - pack->in.at);
    return pack->failed ? 0 : size;
}

void pack_text(struct pack *pack, char **text)
{
    size_t size = pack_size(pack, *text ? strlen(*text) + 1 : 0);
    if (size && pack->out) {
        g_string_append_len(pack->out, *text, (gssize)size);
    } else if (size) {
        *text = g_strndup((const char *)pack->in.at, size);
        pack->in.at += size;
    }
}

void pack_length(struct pack *pack, GArray *array)
{
    g_array_set_size(array, pack_size(pack, array->len));
}
