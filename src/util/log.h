/* Logs each message as one line on standard error, safe for a terminal. Any thread may log. */
#pragma once

#include <glib.h>

void log_info(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Warns about a lasting problem once, until log_recovered is called with the same key. */
void log_once(const char *key, const char *format, ...) G_GNUC_PRINTF(2, 3);
void log_recovered(const char *key);

/* Hands warnings to sink in place of standard error, one call at a time; NULL undoes that. */
void log_redirect_warnings(void (*sink)(const char *message, void *data), void *data);
