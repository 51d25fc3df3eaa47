#include "hub/store_command.h"

#include "util/error.h"

bool store_command_run(const struct options *options G_GNUC_UNUSED, GError **error)
{
    return fail_with(error, "this build lacks the command");
}
