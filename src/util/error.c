#include "util/error.h"

#include <stdlib.h>

#include "util/log.h"

bool fail_as(GError **error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(JOBGAUGE_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}

int error_report(const GError *error)
{
    log_info("%s", error->message);
    return error_is(error, ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILURE;
}
