#include "agent/uplink/task.h"

#include "net/http/gzip.h"
#include "net/http/server.h"

void parcel_clear(struct parcel *parcel)
{
    g_bytes_unref(parcel->frames);
    g_bytes_unref(parcel->body);
    g_free(parcel->bearer);
    *parcel = (struct parcel){ 0 };
}

void uplink_task_free(void *data)
{
    struct uplink_task *task = data;
    spool_close(task->spool);
    g_list_free_full(task->frames.head, (GDestroyNotify)g_bytes_unref);
    g_bytes_unref(task->refused);
    g_free(task->token_file);
    parcel_clear(&task->parcel);
    g_clear_error(&task->token_error);
    g_free(task);
}

static GBytes *gzipped(GBytes *plain)
{
    struct evbuffer *buffer = evbuffer_new();
    GBytes *packed = gzip_compress(plain, buffer)
                         ? g_bytes_new(evbuffer_pullup(buffer, -1), evbuffer_get_length(buffer))
                         : g_bytes_ref(plain);
    evbuffer_free(buffer);
    return packed;
}

/* The token is read for every batch, since its file may appear late or be changed. */
static void pack(struct uplink_task *task)
{
    struct spool_batch batch;
    if (!spool_peek(task->spool, task->wanted, &batch))
        return;
    g_autoptr(GBytes) frames = g_string_free_to_bytes(batch.frames);
    g_autofree char *token = http_token_load(task->token_file, &task->token_error);
    if (!token)
        return;
    bool gzip = task->gzip || g_bytes_get_size(frames) > BATCH_SIZE;
    task->parcel =
        (struct parcel){ g_bytes_ref(frames), gzip ? gzipped(frames) : g_bytes_ref(frames),
                         batch.count, batch.last, g_strconcat("Bearer ", token, NULL) };
}

void uplink_task_run(void *data)
{
    struct uplink_task *task = data;
    if (task->refused)
        spool_set_aside(task->spool, task->refused);
    if (task->acknowledged)
        spool_acknowledge(task->spool, task->acknowledged);
    for (GBytes *frame; (frame = g_queue_pop_head(&task->frames)); g_bytes_unref(frame))
        spool_add(task->spool, frame);
    spool_sync(task->spool);
    if (task->wanted)
        pack(task);
    task->figures = spool_figures(task->spool);
}
