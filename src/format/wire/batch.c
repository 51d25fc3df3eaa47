#include "format/wire/batch.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "format/wire/layouts.h"
#include "util/error.h"

#define LENGTH_AT 4
#define CRC_AT 8
#define GZIP_WINDOW (16 + MAX_WBITS)

static uint32_t get_32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return GUINT32_FROM_LE(value);
}

static void put_32(uint8_t *at, size_t value)
{
    uint32_t little = GUINT32_TO_LE(value);
    memcpy(at, &little, sizeof little);
}

static uint32_t checksum(const uint8_t *frame, size_t size)
{
    return crc32(crc32(0, frame, CRC_AT), frame + FRAME_HEADER_SIZE, size - FRAME_HEADER_SIZE);
}

void frame_append(GString *out, const struct message *message)
{
    size_t start = out->len;
    const char header[FRAME_HEADER_SIZE] = { 'J', 'G', BATCH_VERSION, (char)message->kind };
    g_string_append_len(out, header, sizeof header);
    wire_encode(out, &message_layout, message);
    uint8_t *frame = (uint8_t *)out->str + start;
    put_32(frame + LENGTH_AT, out->len - start - FRAME_HEADER_SIZE);
    put_32(frame + CRC_AT, checksum(frame, out->len - start));
}

size_t frame_size(const void *header, GError **error)
{
    const uint8_t *bytes = header;
    size_t length = get_32(bytes + LENGTH_AT);
    if (bytes[0] != 'J' || bytes[1] != 'G' || bytes[2] == 0)
        fail_as(error, ERROR_USAGE, "this is not a jobgauge batch");
    else if (bytes[2] > BATCH_VERSION)
        fail_with(error, "the batch has version %d, and this program reads up to %d; upgrade it",
                  bytes[2], BATCH_VERSION);
    else if (length > FRAME_LIMIT)
        fail_as(error, ERROR_TOO_LARGE, "a frame is past the limit of %d MiB", FRAME_LIMIT >> 20);
    else
        return FRAME_HEADER_SIZE + length;
    return 0;
}

bool frame_is_intact(const void *frame, size_t size)
{
    return get_32((const uint8_t *)frame + CRC_AT) == checksum(frame, size);
}

struct message *frame_decode(const void *frame, size_t size, GError **error)
{
    if (!frame_is_intact(frame, size)) {
        fail_as(error, ERROR_USAGE, "a frame's checksum is wrong");
        return NULL;
    }
    g_autoptr(message_t) message = message_new();
    message->kind = frame_kind(frame);
    if (!wire_decode((const char *)frame + FRAME_HEADER_SIZE, size - FRAME_HEADER_SIZE,
                     &message_layout, message, error))
        return NULL;
    return g_steal_pointer(&message);
}

/* A batch's plain bytes, piece by piece. */
struct source {
    z_stream stream; /* its input is the rest of the body, gzipped or not */
    bool gzipped, at_end;
    GByteArray *frame;
};

static void source_clear(struct source *source)
{
    if (source->gzipped)
        inflateEnd(&source->stream);
    g_byte_array_unref(source->frame);
}

/* Fills the frame up to size bytes, or as far as the batch goes. */
static bool fill(struct source *source, size_t size, GError **error)
{
    z_stream *stream = &source->stream;
    size_t had = source->frame->len;
    if (!source->gzipped) {
        size_t count = MIN(size - had, stream->avail_in);
        g_byte_array_append(source->frame, stream->next_in, count);
        stream->next_in += count;
        stream->avail_in -= count;
        return true;
    }
    g_byte_array_set_size(source->frame, size);
    stream->next_out = source->frame->data + had;
    stream->avail_out = size - had;
    while (stream->avail_out && !source->at_end) {
        int status = inflate(stream, Z_NO_FLUSH);
        source->at_end = status == Z_STREAM_END;
        if ((status != Z_OK && !source->at_end) || (source->at_end && stream->avail_in))
            return fail_as(error, ERROR_USAGE, "the batch's gzip stream is broken or cut off");
    }
    g_byte_array_set_size(source->frame, size - stream->avail_out);
    return stream->total_out <= BATCH_UNPACKED_LIMIT ||
           fail_as(error, ERROR_TOO_LARGE, "the batch is past the limit of %d MiB unpacked",
                   BATCH_UNPACKED_LIMIT >> 20);
}

/* Leaves the frame empty at the end of the batch. */
static bool next_frame(struct source *source, GError **error)
{
    GByteArray *frame = g_byte_array_set_size(source->frame, 0);
    size_t size = FRAME_HEADER_SIZE;
    if (!fill(source, size, error))
        return false;
    if (frame->len == size &&
        !((size = frame_size(frame->data, error)) && fill(source, size, error)))
        return false;
    return frame->len == 0 || frame->len == size ||
           fail_as(error, ERROR_USAGE, "the batch ends in the middle of a frame");
}

bool batch_read(GBytes *body, bool gzipped,
                bool (*take)(struct message *message, void *data, GError **error), void *data,
                GError **error)
{
    __attribute__((cleanup(source_clear))) struct source source = { .gzipped = gzipped,
                                                                    .frame = g_byte_array_new() };
    source.stream.next_in = g_bytes_get_data(body, NULL) ?: (const void *)"";
    source.stream.avail_in = g_bytes_get_size(body);
    if (gzipped && inflateInit2(&source.stream, GZIP_WINDOW) != Z_OK)
        return fail_with(error, "out of memory");
    while (next_frame(&source, error)) {
        if (source.frame->len == 0)
            return true;
        g_autoptr(message_t) message = frame_decode(source.frame->data, source.frame->len, error);
        if (!message || !take(message, data, error))
            return false;
    }
    return false;
}
