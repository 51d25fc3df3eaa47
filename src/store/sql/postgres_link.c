/* Connects to PostgreSQL, and waits for its results with a deadline. */
#include "store/sql/postgres.h"

#include <poll.h>
#include <string.h>

#include "util/clock.h"
#include "util/error.h"

#define POLL_MILLISECONDS 100

/* A commit is on disk when it returns, whatever the server's default. */
#define SESSION                                                                                    \
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;" \
    "SET statement_timeout = '60s'; SET lock_timeout = '20s'; SET client_min_messages = error;"    \
    "SELECT set_config('synchronous_commit', 'on', false)"                                         \
    " WHERE current_setting('synchronous_commit') = 'off'"

static const char *option_of(const PQconninfoOption *options, const char *keyword)
{
    for (; options->keyword; options++)
        if (strcmp(options->keyword, keyword) == 0)
            return options->val;
    return NULL;
}

/* With an unescaped @, / or ?, libpq could take part of a password for a name, which we show. */
static bool is_unambiguous(const char *url)
{
    const char *rest = strstr(url, "://") + strlen("://"), *at = strrchr(rest, '@');
    return !at || at == rest + strcspn(rest, "@/?");
}

char *postgres_name(const char *url, GError **error)
{
    bool is_url = g_str_has_prefix(url, "postgresql://") || g_str_has_prefix(url, "postgres://");
    PQconninfoOption *options = is_url && is_unambiguous(url) ? PQconninfoParse(url, NULL) : NULL;
    if (!options)
        return fail_null_as(
            error, ERROR_USAGE,
            "--database must have the form postgresql://USER@HOST:PORT/NAME?OPTION=VALUE, with "
            "libpq's options; write any other @, /, ? or %% as %%40, %%2F, %%3F or %%25");
    const char *user = option_of(options, "user"), *port = option_of(options, "port");
    char *name =
        g_strconcat("postgresql://", user ?: "", user ? "@" : "", option_of(options, "host") ?: "",
                    port ? ":" : "", port ?: "", "/", option_of(options, "dbname") ?: "", NULL);
    PQconninfoFree(options);
    return name;
}

static void fail_with_first_line(struct sql *db, const char *message)
{
    g_autofree char *line = g_strndup(message, strcspn(message, "\n"));
    sql_fail(db, line);
}

static void ignore_notice(void *data G_GNUC_UNUSED, const char *message G_GNUC_UNUSED)
{
}

PGconn *postgres_connect(struct sql *db, const char *url)
{
    /* The URL comes last, and so overrides these. */
    const char *keys[] = { "connect_timeout",     "keepalives_idle",
                           "keepalives_interval", "keepalives_count",
                           "application_name",    "dbname",
                           "client_encoding",     NULL };
    const char *values[] = { "5", "10", "3", "3", "jobgauge", url, "UTF8", NULL };
    PGconn *handle = PQconnectdbParams(keys, values, true);
    if (PQstatus(handle) != CONNECTION_OK || PQsetnonblocking(handle, true) != 0) {
        fail_with_first_line(db, PQerrorMessage(handle));
        PQfinish(handle);
        return NULL;
    }
    PQsetNoticeProcessor(handle, ignore_notice, NULL);
    const char *encoding = PQparameterStatus(handle, "server_encoding");
    if (!g_strv_contains((const char *[]){ "UTF8", "SQL_ASCII", NULL }, encoding ?: ""))
        sql_fail(db, "its encoding cannot hold every job's name; create it with --encoding UTF8");
    else
        PQclear(postgres_await(db, &handle, PQsendQuery(handle, SESSION), PROMPT_SECONDS));
    if (db->error)
        g_clear_pointer(&handle, PQfinish);
    return handle;
}

static void *send_cancel(void *request)
{
    char cause[256];
    PQcancel(request, cause, sizeof cause);
    PQfreeCancel(request);
    return NULL;
}

/* The server would go on with a statement whose connection is closed. PQcancel has no deadline, so
 * it gets a thread that nobody waits for. */
static void cancel_statement(PGconn *handle)
{
    PGcancel *request = PQgetCancel(handle);
    GThread *thread = g_thread_try_new("cancel", send_cancel, request, NULL);
    if (thread)
        g_thread_unref(thread);
    else
        PQfreeCancel(request);
}

/* False if the connection is of no more use. */
static bool await_result(struct sql *db, PGconn *handle, double deadline)
{
    /* A statement that is about to end is not worth a new connection. */
    double patience = clock_steady() + POLL_MILLISECONDS / 1000.0;
    for (int unsent; (unsent = PQflush(handle)) >= 0;) {
        if (!unsent && !PQisBusy(handle))
            return true;
        bool interrupted = db->interrupted && *db->interrupted && clock_steady() >= patience;
        if (interrupted)
            cancel_statement(handle);
        if (interrupted || clock_steady() > deadline) {
            sql_fail(db, interrupted ? "interrupted" : "the server does not answer");
            return false;
        }
        struct pollfd ready = { PQsocket(handle), unsent ? POLLIN | POLLOUT : POLLIN, 0 };
        if (poll(&ready, 1, POLL_MILLISECONDS) > 0 && !PQconsumeInput(handle))
            break;
    }
    return false;
}

PGresult *postgres_await(struct sql *db, PGconn **handle, bool sent, double seconds)
{
    double deadline = clock_steady() + seconds;
    g_autoptr(PGresult) last = NULL;
    bool usable = sent;
    for (PGresult *result; usable && (usable = await_result(db, *handle, deadline)) &&
                           (result = PQgetResult(*handle));
         last = result) {
        PQclear(last);
        if (PQresultStatus(result) == PGRES_FATAL_ERROR)
            fail_with_first_line(db, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
                                         ?: PQresultErrorMessage(result));
    }
    if (!usable || PQstatus(*handle) != CONNECTION_OK) {
        fail_with_first_line(db, *handle ? PQerrorMessage(*handle) : "the connection is lost");
        g_clear_pointer(handle, PQfinish);
    }
    return db->error ? NULL : g_steal_pointer(&last);
}
