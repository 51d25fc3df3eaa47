/* Opens the spool, and takes over the files that earlier agents left in its directory. */
#include "agent/spool/state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/wire/batch.h"
#include "util/error.h"
#include "util/log.h"

/* The lock is retried, because an agent that was killed a moment ago may still hold it. */
#define LOCK_TRIES 20
#define LOCK_WAIT_MICROSECONDS 50000

static int oldest_first(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
    return strcmp(((const struct segment *)a)->name, ((const struct segment *)b)->name);
}

static void adopt(spool *self, const char *name)
{
    uint64_t first;
    char queue[16];
    unsigned version;
    struct stat status;
    if (!segment_parse_name(name, &first, queue, &version))
        return;
    if (version != SEGMENT_VERSION) {
        log_once("spool-version", "the spool %s has files of a newer jobgauge; they are left alone",
                 self->path);
        return;
    }
    for (int id = 0; id < QUEUE_COUNT; id++) {
        if (strcmp(queue, spool_queue_names[id]) != 0 ||
            fstatat(self->folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        struct segment *segment = segment_new(first, queue);
        segment->size = status.st_size;
        self->on_disk += segment->size;
        self->serial = MAX(self->serial, ((first >> OPENING_SHIFT) + 1) << OPENING_SHIFT);
        g_queue_push_tail(&self->queues[id].segments, segment);
    }
}

/* Queues each job usage in a message of its own. The hub has passed the old sequence numbers, so
 * these messages get a new epoch. */
static void queue_usages(spool *self, struct message *message)
{
    g_autoptr(GPtrArray) usages = g_steal_pointer(&message->usages);
    message->usages = g_ptr_array_new();
    message->epoch = spool_draw_epoch();
    for (unsigned i = 0; i < usages->len; i++) {
        g_ptr_array_set_size(message->usages, 0);
        g_ptr_array_add(message->usages, usages->pdata[i]);
        message->sequence = i + 1;
        GString *text = g_string_new(NULL);
        frame_append(text, message);
        g_autoptr(GBytes) frame = g_string_free_to_bytes(text);
        spool_add(self, frame);
    }
}

static void queue_refused(spool *self)
{
    for (GQueue *files = &self->queues[REFUSED].segments; files->head;) {
        struct segment *file = files->head->data;
        g_auto(segment_reader) reader;
        if (!segment_read(&reader, file, self->folder, 0))
            return;
        /* Take the file off the queue first, so that making room cannot free it. */
        g_queue_pop_head(files);
        self->on_disk -= file->size;
        for (; reader.frame; segment_next(&reader)) {
            g_autoptr(message_t) message = frame_decode(reader.frame, reader.frame_size, NULL);
            if (message)
                queue_usages(self, message);
        }
        spool_sync(self);
        unlinkat(self->folder, file->name, 0);
        segment_free(file);
    }
}

static bool open_folder(spool *self, GError **error)
{
    struct stat status;
    if (g_mkdir_with_parents(self->path, 0700) == 0)
        self->folder = open(self->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (self->folder < 0 || fstat(self->folder, &status) != 0)
        return fail_with(error, "cannot use the spool %s: %s; set --spool", self->path,
                         g_strerror(errno));
    if (status.st_uid != geteuid() || status.st_mode & S_IWOTH)
        return fail_with(error,
                         "the spool %s belongs to another user or is world-writable; set --spool",
                         self->path);
    for (int tries = 1; flock(self->folder, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK)
            return fail_with(error, "cannot lock the spool %s: %s", self->path, g_strerror(errno));
        if (tries == LOCK_TRIES)
            return fail_with(error, "another agent is using the spool %s; stop it, or set --spool",
                             self->path);
        g_usleep(LOCK_WAIT_MICROSECONDS);
    }
    return true;
}

spool *spool_open(const char *place, const char *host, size_t limit, GError **error)
{
    spool *self = g_new(spool, 1);
    g_autofree char *name = g_uri_escape_string(host, NULL, FALSE);
    *self = (spool){ .path = g_build_filename(place, name, NULL),
                     .folder = -1,
                     .limit = limit,
                     .stride = FIRST_STRIDE };
    g_autoptr(GDir) files = open_folder(self, error) ? g_dir_open(self->path, 0, error) : NULL;
    if (!files) {
        spool_close(self);
        return NULL;
    }
    unlinkat(self->folder, SEGMENT_DRAFT, 0);
    for (const char *file; (file = g_dir_read_name(files));)
        adopt(self, file);
    for (int id = 0; id < QUEUE_COUNT; id++)
        g_queue_sort(&self->queues[id].segments, oldest_first, NULL);
    queue_refused(self);
    return self;
}

void spool_close(spool *self)
{
    if (!self)
        return;
    for (int id = 0; id < QUEUE_COUNT; id++) {
        g_list_free_full(self->queues[id].segments.head, (GDestroyNotify)segment_free);
        g_list_free_full(self->queues[id].held.head, (GDestroyNotify)g_bytes_unref);
    }
    if (self->folder >= 0)
        close(self->folder);
    g_free(self->path);
    g_free(self);
}
