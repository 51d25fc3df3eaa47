#include "agent/spool/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "format/wire/batch.h"
#include "util/log.h"

#define SERIAL_DIGITS 16
/* More than any file that we write. */
#define READ_LIMIT (2 * (size_t)FRAME_LIMIT)

struct segment *segment_new(uint64_t first, const char *queue)
{
    struct segment *self = g_new(struct segment, 1);
    *self = (struct segment){ .first = first, .last = UINT64_MAX, .fd = -1 };
    g_snprintf(self->name, sizeof self->name, "%016" PRIx64 ".%s.v%d", first, queue,
               SEGMENT_VERSION);
    return self;
}

void segment_close(struct segment *self)
{
    if (self->fd >= 0)
        close(self->fd);
    self->fd = -1;
}

void segment_free(struct segment *self)
{
    segment_close(self);
    g_free(self);
}

bool segment_parse_name(const char *name, uint64_t *first, char queue[16], unsigned *version)
{
    g_auto(GStrv) words = g_strsplit(name, ".", -1);
    guint64 number;
    if (g_strv_length(words) != 3 || strspn(name, "0123456789abcdef") != SERIAL_DIGITS ||
        words[2][0] != 'v' || !g_ascii_string_to_unsigned(words[2] + 1, 10, 1, 999, &number, NULL))
        return false;
    *first = g_ascii_strtoull(name, NULL, 16);
    *version = (unsigned)number;
    g_strlcpy(queue, words[1], 16);
    return true;
}

static void write_prefix(uint64_t serial, char prefix[RECORD_PREFIX_SIZE])
{
    uint64_t number = GUINT64_TO_LE(serial);
    uint32_t check = GUINT32_TO_LE((uint32_t)crc32(0, (const void *)&number, sizeof number));
    memcpy(prefix, &number, sizeof number);
    memcpy(prefix + sizeof number, &check, sizeof check);
}

static uint64_t serial_at(const void *record)
{
    uint64_t number;
    memcpy(&number, record, sizeof number);
    return GUINT64_FROM_LE(number);
}

GBytes *segment_record_new(uint64_t serial, GBytes *frame)
{
    size_t size = g_bytes_get_size(frame);
    char *record = g_malloc(RECORD_PREFIX_SIZE + size);
    write_prefix(serial, record);
    memcpy(record + RECORD_PREFIX_SIZE, g_bytes_get_data(frame, NULL), size);
    return g_bytes_new_take(record, RECORD_PREFIX_SIZE + size);
}

uint64_t segment_record_serial(GBytes *record)
{
    return serial_at(g_bytes_get_data(record, NULL));
}

void segment_put_prefix(GString *out, uint64_t serial)
{
    char prefix[RECORD_PREFIX_SIZE];
    write_prefix(serial, prefix);
    g_string_append_len(out, prefix, sizeof prefix);
}

static bool write_at(int fd, const char *bytes, size_t size, size_t offset)
{
    for (size_t written = 0; written < size;) {
        ssize_t count = pwrite(fd, bytes + written, size - written, (off_t)(offset + written));
        if (count <= 0)
            return false;
        written += count;
    }
    return true;
}

bool segment_append(struct segment *self, int folder, GBytes *record)
{
    if (self->fd < 0)
        self->fd = openat(folder, self->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (self->fd < 0)
        return false;
    size_t size = 0;
    const char *bytes = g_bytes_get_data(record, &size);
    if (write_at(self->fd, bytes, size, self->size)) {
        self->size += size;
        self->last = segment_record_serial(record);
        return true;
    }
    int cause = errno;
    if (self->size == 0)
        unlinkat(folder, self->name, 0);
    else if (ftruncate(self->fd, (off_t)self->size) != 0)
        segment_close(self);
    errno = cause;
    return false;
}

static bool replace_by_draft(const struct segment *self, int folder, const GString *records)
{
    int fd = openat(folder, SEGMENT_DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool done = write_at(fd, records->str, records->len, 0) && fdatasync(fd) == 0 &&
                renameat(folder, SEGMENT_DRAFT, folder, self->name) == 0;
    close(fd);
    if (!done)
        unlinkat(folder, SEGMENT_DRAFT, 0);
    return done;
}

/* The file grows first, if it must, so that a lack of room leaves its records as they were. */
static bool replace_in_place(const struct segment *self, int folder, const GString *records)
{
    int fd = openat(folder, self->name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    size_t common = MIN(self->size, records->len);
    bool done = write_at(fd, records->str + common, records->len - common, common) &&
                write_at(fd, records->str, common, 0) && fdatasync(fd) == 0;
    done &= ftruncate(fd, (off_t)(done ? records->len : self->size)) == 0;
    close(fd);
    return done;
}

/* Renaming a draft file survives a crash at any moment, but a full disk has no room for a draft. */
bool segment_replace(struct segment *self, int folder, const GString *records)
{
    if (!replace_by_draft(self, folder, records) && !replace_in_place(self, folder, records))
        return false;
    self->size = records->len;
    self->start = 0;
    return true;
}

/* The size of the frame in the intact record here, or 0. */
static size_t intact_frame(const char *record, size_t left)
{
    const char *frame = record + RECORD_PREFIX_SIZE;
    char prefix[RECORD_PREFIX_SIZE];
    if (left < RECORD_PREFIX_SIZE + FRAME_HEADER_SIZE || *frame != 'J')
        return 0;
    write_prefix(serial_at(record), prefix);
    size_t size = memcmp(prefix, record, sizeof prefix) == 0 ? frame_size(frame, NULL) : 0;
    return size && size <= left - RECORD_PREFIX_SIZE && frame_is_intact(frame, size) ? size : 0;
}

static void note_damage(struct segment *segment)
{
    if (!segment->damaged)
        log_warning("the spool file %s is cut short or damaged; its intact messages are kept",
                    segment->name);
    segment->damaged = true;
}

void segment_next(struct segment_reader *self)
{
    size_t size = 0;
    const char *bytes = g_bytes_get_data(self->bytes, &size);
    uint64_t before = self->serial;
    self->at += self->frame ? RECORD_PREFIX_SIZE + self->frame_size : 0;
    for (; self->at < size; self->at++) {
        self->frame_size = intact_frame(bytes + self->at, size - self->at);
        if (self->frame_size) {
            self->frame = bytes + self->at + RECORD_PREFIX_SIZE;
            self->serial = serial_at(bytes + self->at);
            return;
        }
        note_damage(self->segment);
    }
    self->frame = NULL;
    self->serial = UINT64_MAX;
    self->segment->last = MIN(self->segment->last, before);
}

/* Reads from segment->start. A missing or damaged file yields whatever can still be read. */
static GBytes *read_rest(struct segment *segment, int folder)
{
    int fd = openat(folder, segment->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT && errno != EACCES && errno != EIO && errno != ELOOP)
        return NULL;
    size_t wanted = MIN(segment->size - segment->start, READ_LIMIT), size = 0;
    char *bytes = g_malloc(wanted);
    while (fd >= 0 && size < wanted) {
        ssize_t count = pread(fd, bytes + size, wanted - size, (off_t)(segment->start + size));
        if (count <= 0)
            break;
        size += count;
    }
    if (fd >= 0)
        close(fd);
    if (size < wanted) {
        note_damage(segment);
        segment_close(segment);
    }
    return g_bytes_new_take(bytes, size);
}

bool segment_read(struct segment_reader *self, struct segment *segment, int folder, uint64_t done)
{
    *self = (struct segment_reader){ segment, read_rest(segment, folder), .base = segment->start };
    if (!self->bytes)
        return false;
    do
        segment_next(self);
    while (self->frame && self->serial <= done);
    segment->start = self->base + self->at;
    return true;
}

void segment_reader_clear(struct segment_reader *self)
{
    g_clear_pointer(&self->bytes, g_bytes_unref);
}
