#include "store/secrets.h"

#include <openssl/rand.h>

#define GRANT_DIGITS 12
#define SELECT_SECRETS                                                                             \
    "SELECT grant_id, user_name, label, sees_all, created, expires, uid FROM secrets"              \
    " WHERE kind = $1 AND (expires IS NULL OR expires > $2)"

void secret_clear(struct secret *secret)
{
    g_free(secret->grant);
    g_free(secret->user);
    g_free(secret->label);
}

char *secret_draw(void)
{
    unsigned char bits[32];
    if (RAND_bytes(bits, sizeof bits) != 1)
        return NULL;
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, bits, sizeof bits);
}

/* A secret is too long to guess, so a quick hash without salt will do. */
static char *hash_of(const char *text)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

char *secrets_add(store_t *store, const char *kind, struct secret *secret)
{
    char *text = secret_draw();
    if (!text)
        g_error("the system gives no random bytes");
    g_autofree char *hash = hash_of(text);
    secret->grant = secret->grant ?: g_strndup(hash, GRANT_DIGITS);
    sql_run(store->db, "DELETE FROM secrets WHERE expires < $1", sql_real(store->now));
    sql_run(store->db, "INSERT INTO secrets VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            sql_text(hash), sql_text(kind), sql_text(secret->grant), sql_text(secret->user),
            sql_integer(secret->sees_all), sql_text(secret->label), sql_real(store->now),
            sql_real(secret->expires), sql_real(secret->uid));
    return text;
}

static struct secret secret_of_row(sql_rows *rows)
{
    return (struct secret){ g_strdup(sql_get_text(rows, 0)),
                            g_strdup(sql_get_text(rows, 1)),
                            g_strdup(sql_get_text(rows, 2)),
                            sql_get_integer(rows, 3),
                            sql_get_real(rows, 4),
                            sql_get_real(rows, 5),
                            sql_get_real(rows, 6) };
}

bool secrets_find(store_t *store, const char *kind, const char *text, struct secret *secret)
{
    g_autofree char *hash = hash_of(text);
    g_autoptr(sql_rows) rows = sql_query(store->db, SELECT_SECRETS " AND hash = $3", sql_text(kind),
                                         sql_real(store->now), sql_text(hash));
    if (!sql_next(rows))
        return false;
    *secret = secret_of_row(rows);
    return true;
}

bool secrets_take(store_t *store, const char *kind, const char *text, struct secret *secret)
{
    g_autofree char *hash = hash_of(text);
    sql_lock(store->db, hash);
    if (!secrets_find(store, kind, text, secret))
        return false;
    sql_run(store->db, "DELETE FROM secrets WHERE hash = $1", sql_text(hash));
    return true;
}

double secrets_count(store_t *store, const char *kind, const char *user)
{
    return sql_number(store->db,
                      "SELECT count(*) FROM secrets WHERE kind = $1 AND user_name = $2"
                      " AND (expires IS NULL OR expires > $3)",
                      sql_text(kind), sql_text(user), sql_real(store->now));
}

void secrets_keep_newest(store_t *store, const char *kind, const char *user, unsigned count)
{
    sql_run(store->db,
            "DELETE FROM secrets WHERE kind = $1 AND user_name = $2 AND hash NOT IN"
            " (SELECT hash FROM secrets WHERE kind = $1 AND user_name = $2"
            "  ORDER BY created DESC LIMIT $3)",
            sql_text(kind), sql_text(user), sql_integer(count));
}

double secrets_token_end(store_t *store, const char *grant)
{
    return sql_number(store->db, "SELECT expires FROM secrets WHERE grant_id = $1 AND kind = $2",
                      sql_text(grant), sql_text(SECRET_TOKEN));
}

bool secrets_revoke(store_t *store, const char *grant)
{
    double count =
        sql_number(store->db, "SELECT count(*) FROM secrets WHERE grant_id = $1", sql_text(grant));
    sql_run(store->db, "DELETE FROM secrets WHERE grant_id = $1", sql_text(grant));
    return count > 0;
}

static GPtrArray *unbound_users(store_t *store)
{
    GPtrArray *users = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(sql_rows) rows =
        sql_query(store->db, "SELECT DISTINCT user_name FROM secrets WHERE uid = $1",
                  sql_integer(SECRET_UNBOUND));
    while (sql_next(rows))
        g_ptr_array_add(users, g_strdup(sql_get_text(rows, 0)));
    return users;
}

void secrets_bind(store_t *store, bool (*find)(const char *user, double *uid, GError **error))
{
    g_autoptr(GPtrArray) users = unbound_users(store);
    double uid;
    for (unsigned i = 0; i < users->len; i++)
        if (find(users->pdata[i], &uid, NULL))
            sql_run(store->db, "UPDATE secrets SET uid = $1 WHERE user_name = $2 AND uid = $3",
                    sql_real(uid), sql_text(users->pdata[i]), sql_integer(SECRET_UNBOUND));
}

void secrets_each_token(store_t *store, void (*visit)(const struct secret *secret, void *data),
                        void *data)
{
    g_autoptr(sql_rows) rows = sql_query(store->db, SELECT_SECRETS " ORDER BY created",
                                         sql_text(SECRET_TOKEN), sql_real(store->now));
    while (sql_next(rows)) {
        g_auto(secret_t) secret = secret_of_row(rows);
        visit(&secret, data);
    }
}
