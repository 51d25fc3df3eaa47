/* Receives the runs that "jobgauge run" reports. */
#include "hub/api/routes.h"

#include "format/wire/batch.h"
#include "hub/auth/access.h"
#include "store/nodes/ingest.h"
#include "util/error.h"
#include "util/number.h"

#define RUN_LIMIT (256 << 10)
#define RUNS_A_MINUTE 600

/* A user records runs as that user, and for no account or queue. */
static void stamp(const struct call *call, struct message *message)
{
    for (unsigned i = 0; i < message->usages->len; i++) {
        struct job_identity *identity = &((struct job_usage *)message->usages->pdata[i])->identity;
        g_free(identity->user);
        identity->user = g_strdup(call->scope.user);
        identity->uid = call->scope.uid;
        g_clear_pointer(&identity->account, g_free);
        g_clear_pointer(&identity->queue, g_free);
    }
}

bool route_runs(struct call *call, GError **error)
{
    size_t size;
    const void *frame = g_bytes_get_data(call->posted, &size);
    bool by_user = !call->credentials.is_agent;
    if (by_user && !access_pace(call->hub->access, call, "runs", RUNS_A_MINUTE, error))
        return false;
    if (size < FRAME_HEADER_SIZE || size > RUN_LIMIT || frame_size(frame, NULL) != size)
        return fail_as(error, ERROR_USAGE, "this route takes one plain frame of up to 256 KiB");
    g_autoptr(message_t) message = frame_decode(frame, size, error);
    if (!message)
        return false;
    if (by_user)
        stamp(call, message);
    call->status = 204;
    return ingest_run(call->store, message, parse_count(call_text(call, "exit_code")),
                      parse_count(call_text(call, "signal")), error);
}
