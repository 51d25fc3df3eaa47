#include "model/options/table.h"

const struct setting hub_settings[] = {
    { OPTION("data", TEXT, hub.data, HUB), "DIR", .help = "Keep the records in this folder" },
    { 0 },
};
