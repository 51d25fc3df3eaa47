/* The spool's internal state, shared by the files of this directory. */
#pragma once

#include "agent/spool/segment.h"
#include "agent/spool/spool.h"

/* A serial's high bits count how often the spool has been opened, so the next serial follows from
 * the files' names and no file has to be read. */
#define OPENING_SHIFT 40
#define FIRST_STRIDE 2

enum queue_id { SAMPLES, REFUSED, ENDS, QUEUE_COUNT };
extern const char *const spool_queue_names[QUEUE_COUNT];

struct queue {
    GQueue segments;
    GQueue held; /* of GBytes: records that are newer than the segments' and only in memory */
    size_t held_bytes;
    bool unsynced;
};

struct spool {
    char *path;
    int folder;
    size_t limit, on_disk;
    uint64_t serial, acknowledged;
    struct queue queues[QUEUE_COUNT];
    bool new_files;
    double failed_at; /* the steady time of the last write that failed */
    double stride;    /* see room.c */
    double dropped[2];
};

/* The size at which a file takes no more records. */
size_t spool_file_limit(const spool *self);

/* The link is one of that queue's segments. */
void spool_remove_file(spool *self, enum queue_id id, GList *link);

void spool_count_drop(spool *self, enum message_kind kind);

/* Takes one step to make room, within the size limit, for a record of this queue and size. False if
 * nothing is left that may be merged or dropped for it. */
bool spool_make_room(spool *self, enum queue_id id, size_t size);

/* The same for a full disk, but it never drops a final record: whatever is filling the disk might
 * take the room first. The stride starts at FIRST_STRIDE, and is kept from one step to the next. */
bool spool_free_some_disk(spool *self, double *stride);
