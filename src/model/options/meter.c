#include "model/options/table.h"

const struct setting meter_settings[] = {
    { OPTION("relative", FLAG, meter.relative, FABRIC), .help = "Print each period's own traffic" },
    { 0 },
};
