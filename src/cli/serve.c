#include "cli/commands.h"

#include "util/log.h"

int command_serve(char **argv G_GNUC_UNUSED)
{
    log_warning("serve is not written yet");
    return 1;
}
