#include "store/accounting/comparisons.h"

#include "util/error.h"
#include "util/number.h"

#define REQUEST_LIMIT 8
#define KEPT_SECONDS 3600
#define EXPIRED_AT_ONCE "20000"
/* A comparison that is due further ahead than this was queued before a clock was set back. */
#define LONGEST_WAIT 86400

#define SELECT_COMPARISONS                                                                         \
    "SELECT id, manager, since, until, reached, due, repeats, findings, finished, failure"         \
    " FROM comparisons "
#define IS_OPEN_REQUEST "findings IS NOT NULL AND finished IS NULL"

static const struct wire_field fields[] = {
    { WIRE_FIELD(findings, sides, NUMBERS) },
    { WIRE_FIELD(findings, causes, NUMBERS) },
    { WIRE_FIELD(findings, clusters, CHARS) },
    { WIRE_FIELD(findings, incomplete, CHARS) },
};
static const struct wire_layout findings_layout = { .fields = fields,
                                                    .count = G_N_ELEMENTS(fields) };

void comparison_clear(struct comparison *comparison)
{
    g_free(comparison->scheduler);
    g_free(comparison->failure);
    *comparison = (struct comparison){ 0 };
}

int64_t comparisons_request(store_t *store, const char *scheduler, double since, double until,
                            GError **error)
{
    if (sql_number(store->db,
                   "SELECT count(*) FROM comparisons WHERE manager = $1 AND " IS_OPEN_REQUEST,
                   sql_text(scheduler)) >= REQUEST_LIMIT) {
        fail_with(error, "%d comparisons are waiting already; try again when they are done",
                  REQUEST_LIMIT);
        return 0;
    }
    static const struct findings none;
    return sql_insert(store->db,
                      "INSERT INTO comparisons (manager, since, until, due, findings)"
                      " VALUES ($1, $2, $3, $4, $5)",
                      sql_text(scheduler), sql_real(since), sql_real(until), sql_real(store->now),
                      store_encode(store, &findings_layout, &none));
}

static bool read_first(store_t *store, sql_rows *query, struct comparison *comparison)
{
    g_autoptr(sql_rows) rows = query;
    if (!sql_next(rows))
        return false;
    *comparison = (struct comparison){ .id = sql_get_integer(rows, 0),
                                       .scheduler = g_strdup(sql_get_text(rows, 1)),
                                       .since = sql_get_real(rows, 2),
                                       .until = sql_get_real(rows, 3),
                                       .reached = sql_get_real(rows, 4),
                                       .due = sql_get_real(rows, 5),
                                       .repeats = (int)sql_get_integer(rows, 6),
                                       .finished = sql_get_real(rows, 8),
                                       .failure = g_strdup(sql_get_text(rows, 9)) };
    comparison->requested =
        store_decode(store, sql_get_bytes(rows, 7), &findings_layout, &comparison->findings);
    return true;
}

void comparisons_schedule(store_t *store, const char *scheduler, double since, double until,
                          double due, int repeats)
{
    g_auto(comparison_t) other = { 0 };
    if (!read_first(store,
                    sql_query(store->db,
                              SELECT_COMPARISONS
                              "WHERE manager = $1 AND findings IS NULL AND reached IS NULL"
                              " AND repeats = $2 AND since <= $4 AND until >= $3 LIMIT 1",
                              sql_text(scheduler), sql_integer(repeats), sql_real(since),
                              sql_real(until)),
                    &other)) {
        sql_run(store->db,
                "INSERT INTO comparisons (manager, since, until, due, repeats)"
                " VALUES ($1, $2, $3, $4, $5)",
                sql_text(scheduler), sql_real(since), sql_real(until), sql_real(due),
                sql_integer(repeats));
        return;
    }
    other.since = fmin(other.since, since);
    other.until = fmax(other.until, until);
    other.due = fmin(other.due, due);
    comparisons_save(store, &other);
}

bool comparisons_load(store_t *store, int64_t id, struct comparison *comparison)
{
    return read_first(store,
                      sql_query(store->db, SELECT_COMPARISONS "WHERE id = $1", sql_integer(id)),
                      comparison);
}

bool comparisons_next(store_t *store, const char *scheduler, struct comparison *comparison)
{
    return read_first(store,
                      sql_query(store->db,
                                SELECT_COMPARISONS "WHERE manager = $1 AND " IS_OPEN_REQUEST
                                                   " ORDER BY id LIMIT 1",
                                sql_text(scheduler)),
                      comparison) ||
           read_first(
               store,
               sql_query(store->db,
                         SELECT_COMPARISONS
                         "WHERE manager = $1 AND findings IS NULL AND (due <= $2 OR due > $3)"
                         " ORDER BY due LIMIT 1",
                         sql_text(scheduler), sql_real(store->now),
                         sql_real(store->now + LONGEST_WAIT)),
               comparison);
}

void comparisons_save(store_t *store, const struct comparison *comparison)
{
    struct sql_value findings = comparison->requested
                                    ? store_encode(store, &findings_layout, &comparison->findings)
                                    : sql_bytes(NULL);
    sql_run(store->db,
            "UPDATE comparisons SET since = $2, until = $3, reached = $4, due = $5, repeats = $6,"
            " findings = $7, finished = $8, failure = $9 WHERE id = $1",
            sql_integer(comparison->id), sql_real(comparison->since), sql_real(comparison->until),
            sql_real(comparison->reached), sql_real(comparison->due),
            sql_integer(comparison->repeats), findings, sql_real(comparison->finished),
            sql_text(comparison->failure));
}

void comparisons_remove(store_t *store, int64_t id)
{
    sql_run(store->db, "DELETE FROM comparisons WHERE id = $1", sql_integer(id));
}

void comparisons_fail_requests(store_t *store, const char *scheduler, const char *failure)
{
    g_autofree char *valid = g_utf8_make_valid(failure, -1);
    sql_run(store->db,
            "UPDATE comparisons SET finished = $2, failure = $3"
            " WHERE manager = $1 AND " IS_OPEN_REQUEST,
            sql_text(scheduler), sql_real(store->now), sql_text(valid));
}

void comparisons_expire(store_t *store)
{
    double old = sql_number(store->db, "SELECT min(id) FROM comparisons WHERE finished < $1",
                            sql_real(store->now - KEPT_SECONDS));
    if (!known(old))
        return;
    struct sql_value id = sql_integer((int64_t)old);
    double last = sql_number(store->db,
                             "SELECT job FROM compared WHERE comparison = $1"
                             " ORDER BY job LIMIT 1 OFFSET " EXPIRED_AT_ONCE,
                             id);
    sql_run(store->db, "DELETE FROM compared WHERE comparison = $1 AND job < $2", id,
            sql_integer(known(last) ? (int64_t)last : INT64_MAX));
    if (!known(last))
        comparisons_remove(store, id.integer);
}
