#include "settings/tables/table.h"

const struct setting compat_settings[] = {
    { OPTION("compat", LIST, compat.names, AGENT), "ceems|dcgm",
      .help = "Add this tool's series to /metrics" },
    { OPTION("jobs-under", LIST, compat.jobs_under, READS_NODE), "PATH",
      .help = "Take each child of this cgroup as a job" },
    { OPTION("resource", LIST, compat.resources, READS_NODE), "NAME=COUNT",
      .help = "Declare a further resource of this node" },
    { 0 },
};
