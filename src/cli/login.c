#include "cli/commands.h"
#include "util/error.h"

bool command_login(const struct options *options G_GNUC_UNUSED, GError **error)
{
    return fail_with(error, "this build has no logins");
}
