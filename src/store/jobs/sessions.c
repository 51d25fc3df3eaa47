#include "store/jobs/sessions.h"

#include "format/wire/layouts.h"
#include "store/nodes/nodes.h"

struct part *watch_decode(store_t *store, int64_t node_id, struct sql_value data)
{
    struct part *stored = part_new();
    store_decode(store, data, &part_layout, stored);
    const struct stored_node *node =
        stored->flags & PART_CLOSED ? NULL : nodes_by_id(store, node_id);
    for (unsigned i = 0; node && i < node->state->parts->len; i++) {
        const struct part *running = node->state->parts->pdata[i];
        if (running->key == stored->key && running->watch == stored->watch) {
            part_free(stored);
            return part_copy(running);
        }
    }
    return stored;
}

static void watch_clear(void *watch)
{
    part_free(((struct watch *)watch)->part);
}

GArray *watches_load(store_t *store, int64_t job)
{
    GArray *watches = g_array_new(FALSE, FALSE, sizeof(struct watch));
    g_array_set_clear_func(watches, watch_clear);
    /* For a join, PostgreSQL would read all of the nodes. */
    g_autoptr(sql_rows) rows =
        sql_query(store->db,
                  "SELECT id, node, (SELECT name FROM nodes WHERE nodes.id = node), data FROM parts"
                  " WHERE job = $1 ORDER BY node, part_key, id",
                  sql_integer(job));
    while (sql_next(rows)) {
        struct watch watch = { sql_get_integer(rows, 0), sql_get_integer(rows, 1), NULL };
        watch.part = watch_decode(store, watch.node, sql_get_bytes(rows, 3));
        watch.part->node = g_strdup(sql_get_text(rows, 2));
        g_array_append_val(watches, watch);
    }
    return watches;
}
