#include "settings/tables/table.h"

const struct setting run_settings[] = {
    { OPTION("json", TEXT, run.json_file, RUN), "FILE",
      .help = "Also write the record to this file" },
    { OPTION("quiet", FLAG, run.quiet, RUN), .help = "Print no report" },
    { OPTION("process-tree", FLAG, run.process_tree, RUN),
      .help = "Measure only the command's own processes, even inside a job" },
    { OPTION("interval", DURATION, interval, RUN), "DURATION", "2s",
      .help = "The sampling period; it is shorter at first", .minimum = "10ms", .maximum = "30s" },
    { 0 },
};
