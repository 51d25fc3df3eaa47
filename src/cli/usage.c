#include "cli/commands.h"

#include "util/error.h"

bool command_usage(const struct options *options G_GNUC_UNUSED, GError **error)
{
    return fail_with(error, "usage is not written yet");
}
