/* What the two files of the PostgreSQL engine share. */
#pragma once

#include <libpq-fe.h>

#include "store/sql/sql.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

/* Timeouts for a statement that has nothing to wait for, and for any other. The latter is above the
 * server's own limits, which give a better message. */
enum { PROMPT_SECONDS = 10, STATEMENT_SECONDS = 70 };

/* The URL without its password and options; NULL with an error that quotes none of it. */
char *postgres_name(const char *url, GError **error);

/* Opens a non-blocking connection. On failure, this and postgres_await fail db and return NULL. */
PGconn *postgres_connect(struct sql *db, const char *url);

/* The last result of what was just sent. A connection that is broken, or whose server does not
 * answer in time, is closed and set to NULL. */
PGresult *postgres_await(struct sql *db, PGconn **handle, bool sent, double seconds);
