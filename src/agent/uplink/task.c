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

void errand_free(void *data)
{
    struct errand *errand = data;
    spool_close(errand->spool);
    g_list_free_full(errand->frames.head, (GDestroyNotify)g_bytes_unref);
    g_bytes_unref(errand->refused);
    g_free(errand->token_file);
    parcel_clear(&errand->parcel);
    g_clear_error(&errand->token_error);
    g_free(errand);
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

/* The token is read for every batch, since it can come late and can be changed. */
static void pack(struct errand *errand)
{
    struct spool_batch batch;
    if (!spool_peek(errand->spool, errand->wanted, &batch))
        return;
    g_autoptr(GBytes) frames = g_string_free_to_bytes(batch.frames);
    g_autofree char *token = http_token_load(errand->token_file, &errand->token_error);
    if (!token)
        return;
    bool gzip = errand->gzip || g_bytes_get_size(frames) > BATCH_SIZE;
    errand->parcel =
        (struct parcel){ g_bytes_ref(frames), gzip ? gzipped(frames) : g_bytes_ref(frames),
                         batch.count, batch.last, g_strconcat("Bearer ", token, NULL) };
}

void errand_run(void *data)
{
    struct errand *errand = data;
    if (errand->refused)
        spool_set_aside(errand->spool, errand->refused);
    if (errand->acknowledged)
        spool_acknowledge(errand->spool, errand->acknowledged);
    for (GBytes *frame; (frame = g_queue_pop_head(&errand->frames)); g_bytes_unref(frame))
        spool_add(errand->spool, frame);
    spool_sync(errand->spool);
    if (errand->wanted)
        pack(errand);
    errand->figures = spool_figures(errand->spool);
}
