#include "store/nodes/namesakes.h"

#include "util/log.h"

/* The most job usages to keep in a shared node's row. Past this, a whole cluster has one name, and
 * each sample would rewrite all of its jobs. */
#define SHARED_USAGE_LIMIT 8192

void namesakes_note(store_t *store, struct stored_node *node, struct message *message,
                    bool sender_returned)
{
    double *shared_at = &node->state->values[MESSAGE_SHARED_AT];
    if (sender_returned || known(*shared_at)) {
        g_autofree char *key = g_strconcat("namesakes ", message->node, NULL);
        if (sender_returned) {
            *shared_at = store->now;
            log_once(key,
                     "two %s report under the name %s; the jobs of both are kept, but the node's "
                     "own figures are mixed up; %s",
                     message->boot == node->state->boot ? "agents" : "machines", message->node,
                     message->boot == node->state->boot ? "stop one, or give each a --hostname"
                                                        : "give each its own --hostname");
        } else if (fabs(store->now - *shared_at) > nodes_patience(store, node)) {
            *shared_at = UNKNOWN;
            log_recovered(key);
        }
    }
    /* The sample will replace the node's state, so it must carry the value too. */
    message->values[MESSAGE_SHARED_AT] = *shared_at;
}

double namesakes_keep_after(const store_t *store, const struct stored_node *node, double time)
{
    bool shared = namesakes_share(node->state) && node->state->usages->len <= SHARED_USAGE_LIMIT;
    return shared ? time - nodes_patience(store, node) : INFINITY;
}
