/* Makes room in a full spool.
 *
 * It first downsamples: neighbouring samples are merged into one that has their mean readings and
 * the later one's totals. The stride is the most samples that one may stand for. It doubles
 * whenever all files have reached it, so a timeline gets evenly coarser and keeps its length.
 *
 * Samples from different runs of the agent are never merged. A run's last sample is all that the
 * hub will get of the jobs that a reboot ended, and of what that run accumulated for the others. So
 * it is a final record, like the message of a job's end. Final records go last, oldest first. */
#include "agent/spool/state.h"

#include <unistd.h>

#include "format/wire/batch.h"
#include "util/log.h"
#include "util/units.h"

#define SEGMENTS 16 /* the fewest files in a full spool; one is downsampled at a time */
#define SEGMENT_LIMIT ((size_t)512 << 10)
/* More samples than any agent takes in an outage. */
#define LONGEST_STRIDE 0x1p24

size_t spool_file_limit(const spool *self)
{
    return MIN(self->limit / SEGMENTS, SEGMENT_LIMIT);
}

void spool_remove_file(spool *self, enum queue_id id, GList *link)
{
    struct segment *segment = link->data;
    g_queue_delete_link(&self->queues[id].segments, link);
    unlinkat(self->folder, segment->name, 0);
    self->on_disk -= segment->size;
    segment_free(segment);
}

static bool same_agent(uint64_t serial, uint64_t other)
{
    return serial >> OPENING_SHIFT == other >> OPENING_SHIFT;
}

void spool_count_drop(spool *self, enum message_kind kind)
{
    self->dropped[kind]++;
    if (kind == MESSAGE_SAMPLE)
        log_once("spool-samples",
                 "the spool %s is full, so older samples are downsampled; jobs keep their totals",
                 self->path);
    else
        log_once("spool-ends",
                 "the spool %s is full of jobs' final records, so the oldest are lost; bring the "
                 "hub back, free some disk, or raise --spool-size (%s)",
                 self->path, units_bytes((double)self->limit).text);
}

/* The new contents that will replace one or two files. */
struct draft {
    GString *records;
    struct message *open; /* the newest sample, which may yet be merged with later ones */
    uint64_t serial;      /* of that one */
    unsigned count, merged;
    double stride, next_stride;
};

static void draft_clear(struct draft *draft)
{
    g_string_free(draft->records, TRUE);
    message_free(draft->open);
}

static void write_open(struct draft *draft)
{
    if (!draft->open)
        return;
    segment_put_prefix(draft->records, draft->serial);
    frame_append(draft->records, draft->open);
    draft->count++;
}

/* Takes ownership of the sample. */
static void add_sample(struct draft *draft, struct message *sample, uint64_t serial)
{
    bool alike = draft->open && draft->open->epoch == sample->epoch;
    double both = alike ? message_samples(draft->open) + message_samples(sample) : INFINITY;
    if (both <= draft->stride) {
        message_merge(sample, draft->open);
        draft->merged++;
    } else {
        write_open(draft);
        draft->next_stride = MIN(draft->next_stride, both);
    }
    message_free(draft->open);
    draft->open = sample;
    draft->serial = serial;
}

static bool add_file(spool *self, struct draft *draft, struct segment *file)
{
    g_auto(segment_reader) reader;
    if (!segment_read(&reader, file, self->folder, self->acknowledged))
        return false;
    for (; reader.frame; segment_next(&reader)) {
        /* An agent that was killed while it joined two files has left some samples in both. */
        struct message *sample = reader.serial > draft->serial
                                     ? frame_decode(reader.frame, reader.frame_size, NULL)
                                     : NULL;
        if (sample)
            add_sample(draft, sample, reader.serial);
    }
    return true;
}

/* Downsamples a file. Unless before is NULL, it also merges that earlier file into it. */
static bool rewrite(spool *self, GList *before, GList *link, double stride)
{
    struct segment *file = link->data;
    __attribute__((cleanup(draft_clear))) struct draft draft = { .records = g_string_new(NULL),
                                                                 .stride = stride,
                                                                 .next_stride = INFINITY };
    if ((before && !add_file(self, &draft, before->data)) || !add_file(self, &draft, file))
        return false;
    write_open(&draft);
    size_t old_size = file->size;
    segment_close(file);
    if (draft.count && (before || draft.merged)) {
        if (!segment_replace(file, self->folder, draft.records))
            return false;
        file->last = draft.serial;
    }
    self->on_disk = self->on_disk - old_size + file->size;
    file->single = draft.count == 1;
    file->next_stride = file->single ? 2 * stride : draft.next_stride;
    for (unsigned i = 0; i < draft.merged; i++)
        spool_count_drop(self, MESSAGE_SAMPLE);
    if (before)
        spool_remove_file(self, SAMPLES, before);
    if (!draft.count)
        spool_remove_file(self, SAMPLES, link);
    return true;
}

static GList *joinable_before(const spool *self, GList *link)
{
    const struct segment *file = link->data, *before = link->prev ? link->prev->data : NULL;
    bool joinable = before && same_agent(before->first, file->first) &&
                    (before->single || before->size < spool_file_limit(self));
    return joinable ? link->prev : NULL;
}

enum downsampling_result { DOWNSAMPLED, NOTHING_TO_DOWNSAMPLE, CANNOT_DOWNSAMPLE };

/* Downsamples the oldest file that is finer than the stride, doubling the stride until one is. */
static enum downsampling_result downsample(spool *self, double *stride)
{
    for (;;) {
        for (GList *link = self->queues[SAMPLES].segments.head; link; link = link->next) {
            const struct segment *file = link->data;
            GList *before = joinable_before(self, link);
            if (file->next_stride > *stride || (file->single && !before))
                continue;
            /* A full disk may have no room for the joined file, so then rewrite this one alone. */
            bool done = rewrite(self, before, link, *stride) ||
                        (before && rewrite(self, NULL, link, *stride));
            return done ? DOWNSAMPLED : CANNOT_DOWNSAMPLE;
        }
        if (*stride >= LONGEST_STRIDE)
            return NOTHING_TO_DOWNSAMPLE;
        *stride *= 2;
    }
}

static bool drop_file(spool *self, enum queue_id id, GList *link, enum message_kind as)
{
    if (!link)
        return false;
    g_auto(segment_reader) reader;
    if (segment_read(&reader, link->data, self->folder, id == REFUSED ? 0 : self->acknowledged))
        for (; reader.frame; segment_next(&reader))
            spool_count_drop(self, as);
    spool_remove_file(self, id, link);
    return true;
}

/* The oldest file of samples whose totals a later file has too, or NULL. */
static GList *outdated_file(spool *self)
{
    for (GList *link = self->queues[SAMPLES].segments.head; link && link->next; link = link->next)
        if (same_agent(((struct segment *)link->data)->first,
                       ((struct segment *)link->next->data)->first))
            return link;
    return NULL;
}

/* Our own last file of samples, if a new sample of this size would fit in its place; or NULL. */
static GList *replaceable_file(spool *self, size_t size)
{
    GList *link = self->queues[SAMPLES].segments.tail;
    const struct segment *file = link ? link->data : NULL;
    bool ours = file && same_agent(file->first, self->serial);
    return ours && self->on_disk - file->size + size <= self->limit ? link : NULL;
}

static bool drop_oldest_final_records(spool *self)
{
    GList *ends = self->queues[ENDS].segments.head, *samples = self->queues[SAMPLES].segments.head;
    const struct segment *last_sample = samples ? samples->data : NULL;
    if (last_sample && !same_agent(last_sample->first, self->serial) &&
        (!ends || last_sample->first < ((struct segment *)ends->data)->first))
        return drop_file(self, SAMPLES, samples, MESSAGE_ENDS);
    return drop_file(self, ENDS, ends, MESSAGE_ENDS);
}

bool spool_make_room(spool *self, enum queue_id id, size_t size)
{
    enum downsampling_result outcome = downsample(self, &self->stride);
    if (outcome == DOWNSAMPLED || drop_file(self, SAMPLES, outdated_file(self), MESSAGE_SAMPLE) ||
        (id == SAMPLES && drop_file(self, SAMPLES, replaceable_file(self, size), MESSAGE_SAMPLE)))
        return true;
    /* Do not drop most of the final records for the sake of one sample. */
    if (outcome == CANNOT_DOWNSAMPLE || (id == SAMPLES && size > self->limit / 2))
        return false;
    return drop_file(self, REFUSED, self->queues[REFUSED].segments.head, MESSAGE_ENDS) ||
           (id != REFUSED && drop_oldest_final_records(self));
}

bool spool_free_some_disk(spool *self, double *stride)
{
    return downsample(self, stride) == DOWNSAMPLED ||
           drop_file(self, SAMPLES, outdated_file(self), MESSAGE_SAMPLE);
}
