/* "jobgauge run": runs a command, reports what it used, and exits with its status. */
#include <stdlib.h>

#include "advice/advice.h"
#include "cli/commands.h"
#include "cli/run/supervisor.h"
#include "util/error.h"
#include "util/log.h"

static bool load(struct options *options, char **argv, GError **error)
{
    return options_load(options, COMMAND_RUN, argv, error) && advice_check(&options->advice, error);
}

/* A mistake in the site's settings file must not keep everybody's commands from running. */
static bool load_options(struct options *options, char **argv, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (load(options, argv, &cause))
        return true;
    options_clear(options);
    setenv("JOBGAUGE_CONFIG", "/dev/null", true);
    if (!load(options, argv, error))
        return false;
    log_warning("ignoring the settings file: %s", cause->message);
    return true;
}

int command_run(char **argv)
{
    g_auto(GStrv) environment = g_get_environ();
    g_autoptr(GError) error = NULL;
    struct options options;
    int status = 0;
    if (load_options(&options, argv, &error) && !*options.operands)
        fail_as(&error, ERROR_USAGE, "name a command, as in: jobgauge run -- make");
    if (!error)
        status = supervise(&options, argv, environment);
    options_clear(&options);
    return error ? error_report(error) : exit_like(status);
}
