/* Samples and jobs' ends are kept in separate queues of files, and merged by serial when they are
 * read, so downsampling never touches an end. Acknowledgements are not stored: after a restart some
 * frames are sent again, which changes nothing at the hub. */
#include "agent/spool/state.h"

#include <errno.h>
#include <unistd.h>

#include "format/wire/batch.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/units.h"

/* A nearly full disk accepts a write now and then, so warn again only after this long. */
#define FORGET_SECONDS 7200

const char *const spool_queue_names[QUEUE_COUNT] = { "samples", "refused", "ends" };

uint64_t spool_draw_epoch(void)
{
    return ((uint64_t)g_random_int() << 31 ^ g_random_int()) | 1;
}

static void remove_oldest_held(struct queue *queue)
{
    g_autoptr(GBytes) record = g_queue_pop_head(&queue->held);
    queue->held_bytes -= g_bytes_get_size(record);
}

static void sync_queue(struct queue *queue)
{
    struct segment *newest = g_queue_peek_tail(&queue->segments);
    if (queue->unsynced && newest && newest->fd >= 0)
        fdatasync(newest->fd);
    queue->unsynced = false;
}

static bool write_record(spool *self, enum queue_id id, GBytes *record)
{
    struct queue *queue = &self->queues[id];
    struct segment *segment = g_queue_peek_tail(&queue->segments);
    size_t size = g_bytes_get_size(record);
    if (segment && segment->size + size > spool_file_limit(self)) {
        sync_queue(queue);
        segment_close(segment);
    }
    bool fresh = !segment || segment->fd < 0;
    if (fresh)
        segment = segment_new(segment_record_serial(record), spool_queue_names[id]);
    bool written = segment_append(segment, self->folder, record);
    int cause = errno;
    if (fresh && written)
        g_queue_push_tail(&queue->segments, segment);
    else if (fresh)
        segment_free(segment);
    self->on_disk += written ? size : 0;
    queue->unsynced |= written && id != SAMPLES;
    self->new_files |= written && fresh && id != SAMPLES;
    errno = cause;
    return written;
}

static bool store(spool *self, enum queue_id id, GBytes *record)
{
    size_t size = g_bytes_get_size(record);
    while (size <= self->limit && self->on_disk + size > self->limit &&
           spool_make_room(self, id, size))
        ;
    if (self->on_disk + size > self->limit)
        return false;
    double stride = FIRST_STRIDE;
    while (!write_record(self, id, record)) {
        int cause = errno;
        if (clock_steady() - self->failed_at > FORGET_SECONDS)
            log_recovered("spool-disk");
        self->failed_at = clock_steady();
        log_once("spool-disk", "cannot write to the spool %s: %s; up to %s waits in memory",
                 self->path, g_strerror(cause), units_bytes(SPOOL_MEMORY_LIMIT).text);
        if ((cause != ENOSPC && cause != EDQUOT) || !spool_free_some_disk(self, &stride))
            return false;
    }
    return true;
}

static size_t held_bytes(const spool *self)
{
    size_t bytes = 0;
    for (int id = 0; id < QUEUE_COUNT; id++)
        bytes += self->queues[id].held_bytes;
    return bytes;
}

static void store_held(spool *self)
{
    for (int id = QUEUE_COUNT - 1; id >= 0; id--) {
        struct queue *queue = &self->queues[id];
        while (queue->held.head && store(self, id, queue->held.head->data))
            remove_oldest_held(queue);
    }
    /* Each queue's newest record stays, so that one of any size can reach a hub that is there. */
    for (int id = 0; id < QUEUE_COUNT; id++)
        while (self->queues[id].held.length > 1 &&
               held_bytes(self) > MIN(self->limit, SPOOL_MEMORY_LIMIT)) {
            remove_oldest_held(&self->queues[id]);
            spool_count_drop(self, id == SAMPLES ? MESSAGE_SAMPLE : MESSAGE_ENDS);
        }
}

static void add_to(spool *self, enum queue_id id, GBytes *frame)
{
    GBytes *record = segment_record_new(++self->serial, frame);
    g_queue_push_tail(&self->queues[id].held, record);
    self->queues[id].held_bytes += g_bytes_get_size(record);
    store_held(self);
}

static bool is_sample(GBytes *frame)
{
    return frame_kind(g_bytes_get_data(frame, NULL)) == MESSAGE_SAMPLE;
}

void spool_add(spool *self, GBytes *frame)
{
    add_to(self, is_sample(frame) ? SAMPLES : ENDS, frame);
}

void spool_set_aside(spool *self, GBytes *frame)
{
    if (is_sample(frame))
        self->dropped[MESSAGE_SAMPLE]++;
    else
        add_to(self, REFUSED, frame);
    spool_sync(self);
}

void spool_sync(spool *self)
{
    for (int id = 0; id < QUEUE_COUNT; id++)
        sync_queue(&self->queues[id]);
    if (self->new_files)
        fsync(self->folder);
    self->new_files = false;
}

/* The front of a queue: its oldest file or, with none, what it holds in memory. */
struct front {
    struct segment_reader file; /* its serial and frame stand for a held record too */
    GList *held;
    bool more; /* the queue goes on beyond what this front can reach */
};

static void front_next(struct front *front)
{
    struct segment_reader *at = &front->file;
    if (at->bytes) {
        segment_next(at);
        return;
    }
    GBytes *record = front->held ? front->held->data : NULL;
    at->serial = record ? segment_record_serial(record) : UINT64_MAX;
    at->frame = record ? (const char *)g_bytes_get_data(record, NULL) + RECORD_PREFIX_SIZE : NULL;
    at->frame_size = record ? g_bytes_get_size(record) - RECORD_PREFIX_SIZE : 0;
    front->held = g_list_next(front->held);
}

static bool front_open(spool *self, enum queue_id id, struct front *front)
{
    struct queue *queue = &self->queues[id];
    while (queue->segments.head) {
        if (!segment_read(&front->file, queue->segments.head->data, self->folder,
                          self->acknowledged))
            return false;
        front->more = queue->segments.length > 1 || queue->held.head;
        if (front->file.frame)
            return true;
        segment_reader_clear(&front->file);
        spool_remove_file(self, id, queue->segments.head);
    }
    *front = (struct front){ .held = queue->held.head };
    front_next(front);
    return true;
}

static void merge(struct front *a, struct front *b, size_t most, struct spool_batch *batch)
{
    for (;;) {
        struct front *front = a->file.serial < b->file.serial ? a : b;
        const struct segment_reader *next = &front->file;
        if (!next->frame || (batch->count && batch->frames->len + next->frame_size > most))
            return;
        batch->frames = batch->frames ?: g_string_sized_new(next->frame_size);
        g_string_append_len(batch->frames, next->frame, (gssize)next->frame_size);
        batch->count++;
        /* A damaged file may repeat a block, and an acknowledgement must never go back. */
        batch->last = MAX(batch->last, next->serial);
        front_next(front);
        if (!next->frame && front->more)
            return;
    }
}

bool spool_peek(spool *self, size_t most, struct spool_batch *batch)
{
    struct front samples = { 0 }, ends = { 0 };
    *batch = (struct spool_batch){ 0 };
    if (front_open(self, SAMPLES, &samples) && front_open(self, ENDS, &ends))
        merge(&samples, &ends, most, batch);
    else
        log_once("spool-read", "cannot read the spool %s: %s", self->path, g_strerror(errno));
    segment_reader_clear(&samples.file);
    segment_reader_clear(&ends.file);
    return batch->count > 0;
}

static void trim(spool *self, enum queue_id id)
{
    struct queue *queue = &self->queues[id];
    while (queue->segments.head &&
           ((struct segment *)queue->segments.head->data)->last <= self->acknowledged)
        spool_remove_file(self, id, queue->segments.head);
    while (queue->held.head && segment_record_serial(queue->held.head->data) <= self->acknowledged)
        remove_oldest_held(queue);
}

void spool_acknowledge(spool *self, uint64_t last)
{
    self->acknowledged = last;
    self->stride = FIRST_STRIDE;
    trim(self, SAMPLES);
    trim(self, ENDS);
    if (self->on_disk > 0)
        return;
    log_recovered("spool-samples");
    log_recovered("spool-ends");
}

static double bytes_in(const struct queue *queue)
{
    size_t bytes = queue->held_bytes;
    for (const GList *link = queue->segments.head; link; link = link->next) {
        const struct segment *segment = link->data;
        bytes += segment->size - segment->start;
    }
    return (double)bytes;
}

struct spool_figures spool_figures(const spool *self)
{
    return (struct spool_figures){ bytes_in(&self->queues[SAMPLES]) + bytes_in(&self->queues[ENDS]),
                                   bytes_in(&self->queues[REFUSED]),
                                   { self->dropped[0], self->dropped[1] } };
}
