/* The spool keeps frames on disk, in order and within a size limit, until the hub has accepted
 * them. Every call can block, and only one thread may use a spool at a time. */
#pragma once

#include "format/wire/message.h"

/* Frames that cannot be written to disk wait in memory, up to this many bytes. */
#define SPOOL_MEMORY_LIMIT (2 << 20)

typedef struct spool spool;

/* Opens and locks the host's directory below place, creating both if need be. */
spool *spool_open(const char *place, const char *host, size_t limit, GError **error);
void spool_close(spool *self);

/* A full spool makes room by downsampling. Messages of jobs' ends, and the last sample of each run
 * of the agent, are dropped only when nothing else is left. */
void spool_add(spool *self, GBytes *frame);

/* Waits until the messages of jobs' ends are safe from a loss of power. */
void spool_sync(spool *self);

struct spool_batch {
    GString *frames; /* the caller frees it */
    unsigned count;
    uint64_t last;
};

/* The oldest frames, which stay in the spool: at most this many bytes, but at least one frame.
 * False if there is none. */
bool spool_peek(spool *self, size_t most, struct spool_batch *batch);

/* Removes the frames up to a batch's last. */
void spool_acknowledge(spool *self, uint64_t last);

/* Call for a frame that the hub will never accept as it is. A sample counts as dropped. Jobs' ends
 * are kept, and the next spool_open queues them again, each job usage in a message of its own. */
void spool_set_aside(spool *self, GBytes *frame);

struct spool_figures {
    double queued_bytes, refused_bytes;
    double dropped[2]; /* messages since it was opened, by enum message_kind */
};
struct spool_figures spool_figures(const spool *self);

/* Returns a random number that is not 0, and is large enough to differ from every other
 * sender's. */
uint64_t spool_draw_epoch(void);
