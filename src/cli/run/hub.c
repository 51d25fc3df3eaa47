#include "cli/run/hub.h"

#include <sys/wait.h>

#include "format/wire/batch.h"
#include "net/hub_client.h"
#include "util/clock.h"
#include "util/error.h"

#define PATIENCE_SECONDS 4

/* A call that times out is never freed, since its thread may still use it. */
struct call {
    const struct options *options;
    char *path;
    GBytes *body; /* NULL for a GET */
    GAsyncQueue *done;
    json_t *reply;
    GError *error;
};

static void *make_call(void *data)
{
    struct call *call = data;
    if (call->body)
        call->reply =
            hub_post(call->options, call->path, call->body, &call->error) ? json_true() : NULL;
    else
        call->reply = hub_get(call->options, call->path, &call->error);
    g_async_queue_push(call->done, call);
    return NULL;
}

/* On a thread, since a look-up of the hub's name has no deadline. Takes path and body. */
static json_t *call_briefly(const struct options *options, char *path, GBytes *body, GError **error)
{
    struct call *call = g_new(struct call, 1);
    *call = (struct call){ options, path, body, .done = g_async_queue_new() };
    GThread *thread = g_thread_try_new("hub", make_call, call, error);
    if (thread && !g_async_queue_timeout_pop(call->done, PATIENCE_SECONDS * G_TIME_SPAN_SECOND)) {
        fail_as(error, ERROR_TIMEOUT, "the hub gave no answer in %d s", PATIENCE_SECONDS);
        return NULL;
    }
    if (thread)
        g_thread_join(thread);
    if (call->error)
        g_propagate_error(error, call->error);
    json_t *reply = call->reply;
    g_async_queue_unref(call->done);
    g_bytes_unref(body);
    g_free(path);
    g_free(call);
    return reply;
}

json_t *run_hub_get(const struct options *options, const struct job_usage *usage,
                    const char *suffix, GError **error)
{
    g_autofree char *id = g_uri_escape_string(usage->identity.id ?: "", NULL, false);
    char *path = g_strdup_printf("/api/v1/jobs/%s%s?manager=%s", id, suffix, usage->scheduler);
    return call_briefly(options, path, NULL, error);
}

bool run_hub_post(const struct options *options, const struct job_usage *usage, int status,
                  GError **error)
{
    g_autoptr(message_t) message = message_new();
    message->kind = MESSAGE_ENDS;
    message->node = g_strdup(usage->node);
    message->values[MESSAGE_TIME] = usage->end;
    message->values[MESSAGE_STEADY] = clock_steady();
    message->values[MESSAGE_INTERVAL] = options->interval;
    g_ptr_array_add(message->usages, job_usage_copy(usage));
    GString *frame = g_string_new(NULL);
    frame_append(frame, message);
    char *path = WIFSIGNALED(status)
                     ? g_strdup_printf(RUNS_PATH "?signal=%d", WTERMSIG(status))
                     : g_strdup_printf(RUNS_PATH "?exit_code=%d", WEXITSTATUS(status));
    return call_briefly(options, path, g_string_free_to_bytes(frame), error) != NULL;
}
