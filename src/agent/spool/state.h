/* Private to the spool. */
#pragma once

#include "agent/spool/segment.h"
#include "agent/spool/spool.h"

/* A serial's high bits count the openings, so that no file has to be read to find the next. */
#define OPENING_SHIFT 40
#define FIRST_STRIDE 2

enum queue_id { SAMPLES, REFUSED, ENDS, QUEUE_COUNT };
extern const char *const spool_queue_names[QUEUE_COUNT];

struct queue {
    GQueue segments;
    GQueue held; /* of GBytes: records, newer than those, that are only in memory */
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
    double stride;    /* see spool_room.c */
    double dropped[2];
};

/* The size at which a file takes no more records. */
size_t spool_file_limit(const spool *self);

/* The link is one of that queue's segments. */
void spool_remove_file(spool *self, enum queue_id id, GList *link);

void spool_count_drop(spool *self, enum message_kind kind);

/* Takes one step towards room within the limit for a record of this queue and size. False if
 * nothing is left that may give way to it. */
bool spool_make_room(spool *self, enum queue_id id, size_t size);

/* The same for a full disk, where no final record gives way: whatever fills the disk may take the
 * room first. The stride starts at FIRST_STRIDE, and is kept from one step to the next. */
bool spool_free_some_disk(spool *self, double *stride);
