#include "cli/commands.h"

#include "util/error.h"

bool command_jobs(const struct options *options G_GNUC_UNUSED, GError **error)
{
    return fail_with(error, "jobs is not written yet");
}
