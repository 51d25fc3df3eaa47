#include "store/jobs/sessions.h"

#include "format/wire/layouts.h"
#include "store/nodes/nodes.h"

#define NODES_KEPT 200

/* NULL if the node's latest sample does not have the session. */
static struct job_usage *running_copy(store_t *store, int64_t node_id,
                                      const struct job_usage *stored)
{
    bool was_read = g_hash_table_contains(store->nodes, &node_id);
    const struct stored_node *node = nodes_by_id(store, node_id);
    struct job_usage *copy = NULL;
    for (unsigned i = 0; node && !copy && i < node->state->usages->len; i++) {
        const struct job_usage *running = node->state->usages->pdata[i];
        if (running->key == stored->key && running->session == stored->session)
            copy = job_usage_copy(running);
    }
    /* A wide run would otherwise keep the whole cluster's samples in memory. */
    if (!was_read && g_hash_table_size(store->nodes) > NODES_KEPT)
        g_hash_table_remove(store->nodes, &node_id);
    return copy;
}

struct job_usage *session_decode(store_t *store, int64_t node_id, struct sql_value data)
{
    g_autoptr(job_usage_t) stored = job_usage_new();
    store_decode(store, data, &job_usage_layout, stored);
    struct job_usage *running =
        stored->flags & JOB_USAGE_CLOSED ? NULL : running_copy(store, node_id, stored);
    return running ?: g_steal_pointer(&stored);
}

static void session_clear(void *session)
{
    job_usage_free(((struct session *)session)->usage);
}

/* The name is from a subquery because for a join, PostgreSQL would read the whole table nodes. */
#define SELECT_SESSIONS                                                                            \
    "SELECT id, node, (SELECT name FROM nodes WHERE nodes.id = node), data FROM parts"             \
    " WHERE job = $1"

static GArray *read_sessions(store_t *store, sql_rows *query)
{
    GArray *sessions = g_array_new(FALSE, FALSE, sizeof(struct session));
    g_array_set_clear_func(sessions, session_clear);
    g_autoptr(sql_rows) rows = query;
    while (sql_next(rows)) {
        struct session session = { sql_get_integer(rows, 0), sql_get_integer(rows, 1), NULL };
        session.usage = session_decode(store, session.node, sql_get_bytes(rows, 3));
        session.usage->node = g_strdup(sql_get_text(rows, 2));
        g_array_append_val(sessions, session);
    }
    return sessions;
}

GArray *sessions_load(store_t *store, int64_t job)
{
    return read_sessions(store, sql_query(store->db, SELECT_SESSIONS " ORDER BY node, part_key, id",
                                          sql_integer(job)));
}

GArray *sessions_load_on(store_t *store, int64_t job, const char *node)
{
    return read_sessions(store, sql_query(store->db,
                                          SELECT_SESSIONS
                                          " AND node = (SELECT id FROM nodes WHERE name = $2)"
                                          " ORDER BY part_key, id",
                                          sql_integer(job), sql_text(node)));
}

GArray *sessions_load_few(store_t *store, int64_t job)
{
    return read_sessions(
        store, sql_query(store->db, SELECT_SESSIONS " ORDER BY node LIMIT 4", sql_integer(job)));
}
