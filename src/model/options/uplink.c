#include "model/options/table.h"

const struct setting uplink_settings[] = {
    { OPTION("hub", TEXT, uplink.url, AGENT | ASKS_HUB), "URL", .help = "The hub's address",
      .variable = "JOBGAUGE_HUB" },
    { 0 },
};
