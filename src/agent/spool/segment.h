/* Reads and writes a segment: one file of the spool, which holds records back to back.
 *
 *     serial (8 bytes)  its CRC-32 (4 bytes)  a frame as in format/wire/batch.h
 *
 * Serials order the records across all files. A file's name holds the first serial that it had when
 * it was created, its queue and the format's version: 0000010000000001.ends.v1 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SEGMENT_VERSION 1
#define RECORD_PREFIX_SIZE 12
/* The file in which a segment's new contents are put together. */
#define SEGMENT_DRAFT "draft"

struct segment {
    char name[40];
    uint64_t first, last; /* serials; the last is UINT64_MAX until the file has been read */
    size_t size;
    size_t start; /* the records before this offset have been acknowledged */
    int fd;       /* open while records are still added; otherwise -1 */
    bool damaged;

    /* What the last downsampling of this file found; both are 0 before the first. */
    bool single;        /* it has one record */
    double next_stride; /* the smallest stride at which downsampling can merge more */
};

/* A segment that is not on disk yet. */
struct segment *segment_new(uint64_t first, const char *queue);
void segment_free(struct segment *self);

/* Splits a file's name. False if it is not a segment's of any version. */
bool segment_parse_name(const char *name, uint64_t *first, char queue[16], unsigned *version);

GBytes *segment_record_new(uint64_t serial, GBytes *frame);
uint64_t segment_record_serial(GBytes *record);

/* Adds all of the record or, with errno set, none of it. */
bool segment_append(struct segment *self, int folder, GBytes *record);
void segment_close(struct segment *self);

/* Starts a record, whose frame the caller appends. */
void segment_put_prefix(GString *out, uint64_t serial);

/* Replaces the contents of a closed segment with these records. */
bool segment_replace(struct segment *self, int folder, const GString *records);

/* Goes through a segment's intact records, and passes over anything else. */
struct segment_reader {
    struct segment *segment;
    GBytes *bytes;
    size_t base, at;

    uint64_t serial; /* of the present record; UINT64_MAX past the last */
    const char *frame;
    size_t frame_size;
};

/* Moves to the first record whose serial is above done. False, with errno set, if the file cannot
 * be read for now. Clear the reader whatever the result. */
bool segment_read(struct segment_reader *self, struct segment *segment, int folder, uint64_t done);
void segment_next(struct segment_reader *self);
void segment_reader_clear(struct segment_reader *self);
typedef struct segment_reader segment_reader;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(segment_reader, segment_reader_clear)
