#include "cli/commands.h"

#include "util/error.h"

bool command_fabric(const struct options *options G_GNUC_UNUSED, GError **error)
{
    return fail_with(error, "fabric is not written yet");
}
