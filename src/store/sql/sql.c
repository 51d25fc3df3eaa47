#include "store/sql/sql.h"

#include <string.h>

#include "util/error.h"
#include "util/number.h"

struct sql_value sql_integer(int64_t value)
{
    return (struct sql_value){ SQL_INTEGER, .integer = value };
}

struct sql_value sql_real(double value)
{
    return (struct sql_value){ known(value) ? SQL_REAL : SQL_NULL, .real = value };
}

struct sql_value sql_text(const char *text)
{
    return (struct sql_value){ text ? SQL_TEXT : SQL_NULL, .bytes = text,
                               .size = text ? strlen(text) : 0 };
}

struct sql_value sql_bytes(const GString *bytes)
{
    if (!bytes)
        return (struct sql_value){ SQL_NULL };
    return (struct sql_value){ SQL_BYTES, .bytes = bytes->str, .size = bytes->len };
}

void sql_close(struct sql *db)
{
    if (!db)
        return;
    g_clear_error(&db->error);
    g_free(db->name);
    db->engine->close(db);
}

void sql_fail(struct sql *db, const char *cause)
{
    if (!db->error)
        fail_with(&db->error, "%s: %s", db->name, cause);
}

static bool has_failed(struct sql *db)
{
    if (db->interrupted && *db->interrupted)
        sql_fail(db, "interrupted");
    return db->error != NULL;
}

bool sql_take_error(struct sql *db, GError **error)
{
    if (!db->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&db->error));
    return false;
}

void sql_script(struct sql *db, const char *text)
{
    if (!db->error)
        db->engine->script(db, text);
}

void sql_lock(struct sql *db, const char *name)
{
    if (!db->error && db->engine->lock)
        db->engine->lock(db, name);
}

bool sql_try_lock(struct sql *db, const char *name)
{
    return !db->error && (!db->engine->try_lock || db->engine->try_lock(db, name));
}

void sql_begin(struct sql *db, bool write)
{
    if (!db->error)
        db->engine->begin(db, write);
}

bool sql_commit(struct sql *db, GError **error)
{
    sql_script(db, "COMMIT");
    if (sql_take_error(db, error))
        return true;
    sql_script(db, "ROLLBACK");
    sql_take_error(db, NULL); /* the engine may have rolled back by itself */
    return false;
}

sql_rows *sql_query_with(struct sql *db, const char *text, const struct sql_value *values,
                         unsigned count)
{
    return has_failed(db) ? NULL : db->engine->query(db, text, values, count);
}

bool sql_next(sql_rows *rows)
{
    return rows && !has_failed(rows->db) && rows->db->engine->next(rows);
}

void sql_finish(sql_rows *rows)
{
    if (rows)
        rows->db->engine->finish(rows);
}

void sql_drain(sql_rows *rows)
{
    sql_next(rows);
    sql_finish(rows);
}

double sql_first_real(sql_rows *rows)
{
    double value = sql_next(rows) ? sql_get_real(rows, 0) : UNKNOWN;
    sql_finish(rows);
    return value;
}

GArray *sql_integers(sql_rows *rows)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(int64_t));
    while (sql_next(rows))
        g_array_append_vals(all, &(int64_t){ sql_get_integer(rows, 0) }, 1);
    sql_finish(rows);
    return all;
}

int64_t sql_inserted_id(sql_rows *rows)
{
    struct sql *db = rows ? rows->db : NULL;
    sql_drain(rows);
    return db && !db->error ? db->engine->inserted_id(db) : 0;
}

int64_t sql_get_integer(sql_rows *rows, int column)
{
    return rows->db->engine->column(rows, column, SQL_INTEGER).integer;
}

double sql_get_real(sql_rows *rows, int column)
{
    struct sql_value value = rows->db->engine->column(rows, column, SQL_REAL);
    return value.type == SQL_NULL ? UNKNOWN : value.real;
}

const char *sql_get_text(sql_rows *rows, int column)
{
    return rows->db->engine->column(rows, column, SQL_TEXT).bytes;
}

struct sql_value sql_get_bytes(sql_rows *rows, int column)
{
    return rows->db->engine->column(rows, column, SQL_BYTES);
}

sql_draft sql_draft_new(const char *start)
{
    return (sql_draft){ g_string_new(start), g_array_new(FALSE, FALSE, sizeof(struct sql_value)) };
}

void sql_draft_clear(sql_draft *draft)
{
    g_string_free(draft->text, TRUE);
    g_array_unref(draft->values);
}

void sql_draft_add(sql_draft *draft, const char *text, struct sql_value value)
{
    g_array_append_val(draft->values, value);
    for (; *text; text++)
        if (*text == '?')
            g_string_append_printf(draft->text, "$%u", draft->values->len);
        else
            g_string_append_c(draft->text, *text);
}

void sql_draft_add_if(sql_draft *draft, const char *text, struct sql_value value)
{
    if (value.type != SQL_NULL)
        sql_draft_add(draft, text, value);
}

sql_rows *sql_draft_query(struct sql *db, const sql_draft *draft)
{
    return sql_query_with(db, draft->text->str, (const struct sql_value *)draft->values->data,
                          draft->values->len);
}
