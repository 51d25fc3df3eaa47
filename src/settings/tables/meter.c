#include "settings/tables/table.h"

const struct setting meter_settings[] = {
    { OPTION("interval", DURATION, interval, FABRIC), "DURATION", "1s",
      .help = "The length of a period", .minimum = "10ms", .maximum = "1h" },
    { OPTION("count", NUMBER, meter.count, FABRIC), "N",
      .help = "Stop after printing this many periods", .minimum = "1" },
    { OPTION("relative", FLAG, meter.relative, FABRIC),
      .help = "Print each period's own counts; with --usnic, the lines hold such counts" },
    { OPTION("json", FLAG, json, FABRIC), .help = "Print lines of JSON" },
    { OPTION("usnic", TEXT, meter.usnic, FABRIC), "FILE",
      .help = "Sum up Open MPI's usNIC statistics in a job's output; - is standard input" },
    { OPTION("follow", FLAG, meter.follow, FABRIC),
      .help = "With --usnic, keep up with the output as it grows" },
    { OPTION("rails", LIST, meter.rails, AGENT | FABRIC | DOCTOR | CAPTURE), "PATTERN,...", "*",
      .help = "The fabric devices and interfaces to read; !PATTERN leaves some out" },
    { OPTION("node-meter", LIST, meter.node_meter, AGENT | RUN | DOCTOR | CAPTURE), "ZONE,...",
      "auto", .help = "The meters that add up to the whole node's energy" },
    { 0 },
};
