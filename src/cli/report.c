#include "cli/commands.h"

#include "util/error.h"

bool command_report(const struct options *options G_GNUC_UNUSED, GError **error)
{
    return fail_with(error, "report is not written yet");
}
