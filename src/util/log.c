#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/text.h"

#define MESSAGE_LIMIT 2000
/* Keys can come from devices and files, so their number needs a bound. */
#define KEY_LIMIT 1024
#define SHORTAGE_QUIET_SECONDS 600

static GMutex lock;
static GHashTable *reported;
static void (*warning_sink)(const char *, void *);
static void *warning_data;

/* Checks that the shortage is ours, since a message may quote another program's EMFILE. */
static bool lacks_descriptors(void)
{
    int spare = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (spare >= 0)
        close(spare);
    return spare < 0;
}

/* When descriptors run out everything fails at once, so one warning replaces all of theirs. */
static void warn_of_shortage(const char *message)
{
    static double quiet_until;
    if (clock_steady() < quiet_until)
        return;
    quiet_until = clock_steady() + SHORTAGE_QUIET_SECONDS;
    fprintf(stderr,
            "jobgauge: warning: descriptors have run out; raise the limit (ulimit -n, or "
            "LimitNOFILE). First to fail: %s\n",
            message);
}

/* Frees the text. */
static void emit(bool warning, char *text)
{
    g_autofree char *message = text_clean(text, MESSAGE_LIMIT);
    g_free(text);
    g_mutex_lock(&lock);
    if (warning && warning_sink)
        warning_sink(message, warning_data);
    else if (warning && strstr(message, g_strerror(EMFILE)) && lacks_descriptors())
        warn_of_shortage(message);
    else
        fprintf(stderr, "jobgauge: %s%s\n", warning ? "warning: " : "", message);
    g_mutex_unlock(&lock);
}

void log_info(const char *format, ...)
{
    emit(false, FORMATTED(format));
}

void log_warning(const char *format, ...)
{
    emit(true, FORMATTED(format));
}

static bool is_first_report(const char *key)
{
    g_mutex_lock(&lock);
    if (!reported)
        reported = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_size(reported) >= KEY_LIMIT)
        g_hash_table_remove_all(reported);
    bool first = g_hash_table_add(reported, g_strdup(key));
    g_mutex_unlock(&lock);
    return first;
}

void log_once(const char *key, const char *format, ...)
{
    if (is_first_report(key))
        emit(true, FORMATTED(format));
}

void log_recovered(const char *key)
{
    g_mutex_lock(&lock);
    if (reported)
        g_hash_table_remove(reported, key);
    g_mutex_unlock(&lock);
}

void log_redirect_warnings(void (*sink)(const char *message, void *data), void *data)
{
    g_mutex_lock(&lock);
    warning_sink = sink;
    warning_data = data;
    g_mutex_unlock(&lock);
}
