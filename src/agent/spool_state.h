/* Private to the spool. */
#pragma once

#include "agent/segment.h"
#include "agent/spool.h"

/* In the order in which they give way. */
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
    double dropped[2];
};
