#include "store/jobs/sessions.h"

#include "format/wire/layouts.h"
#include "store/nodes/nodes.h"

struct job_usage *session_decode(store_t *store, int64_t node_id, struct sql_value data)
{
    struct job_usage *stored = job_usage_new();
    store_decode(store, data, &job_usage_layout, stored);
    const struct stored_node *node =
        stored->flags & JOB_USAGE_CLOSED ? NULL : nodes_by_id(store, node_id);
    for (unsigned i = 0; node && i < node->state->usages->len; i++) {
        const struct job_usage *running = node->state->usages->pdata[i];
        if (running->key == stored->key && running->session == stored->session) {
            job_usage_free(stored);
            return job_usage_copy(running);
        }
    }
    return stored;
}

static void session_clear(void *session)
{
    job_usage_free(((struct session *)session)->usage);
}

GArray *sessions_load(store_t *store, int64_t job)
{
    GArray *sessions = g_array_new(FALSE, FALSE, sizeof(struct session));
    g_array_set_clear_func(sessions, session_clear);
    /* This is a subquery because for a join, PostgreSQL would read the whole table nodes. */
    g_autoptr(sql_rows) rows =
        sql_query(store->db,
                  "SELECT id, node, (SELECT name FROM nodes WHERE nodes.id = node), data FROM parts"
                  " WHERE job = $1 ORDER BY node, part_key, id",
                  sql_integer(job));
    while (sql_next(rows)) {
        struct session session = { sql_get_integer(rows, 0), sql_get_integer(rows, 1), NULL };
        session.usage = session_decode(store, session.node, sql_get_bytes(rows, 3));
        session.usage->node = g_strdup(sql_get_text(rows, 2));
        g_array_append_val(sessions, session);
    }
    return sessions;
}
