#include "model/options/table.h"

const struct setting compat_settings[] = {
    { OPTION("compat", LIST, compat.names, AGENT), "ceems|dcgm",
      .help = "Add this tool's series to /metrics" },
    { 0 },
};
