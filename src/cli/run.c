#include "cli/commands.h"

#include "util/log.h"

int command_run(char **argv G_GNUC_UNUSED)
{
    log_warning("run is not written yet");
    return 1;
}
