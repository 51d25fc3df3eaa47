/* "jobgauge fabric": checks the options and chooses the mode. */
#include "cli/commands.h"

#include "cli/fabric/fabric.h"
#include "util/error.h"
#include "util/number.h"

bool command_fabric(const struct options *options, GError **error)
{
    const struct meter_options *own = &options->meter;
    if (known(own->count) && own->count != floor(own->count))
        return fail_as(error, ERROR_USAGE, "--count: %g is not a whole number", own->count);
    if (own->follow && !own->usnic)
        return fail_as(error, ERROR_USAGE, "--follow needs --usnic FILE");
    if (uplink_is_set(&options->uplink) && !own->usnic)
        return fabric_watch_cluster(options, error);
    return (own->usnic ? fabric_read_usnic : fabric_watch_rails)(options, error);
}
