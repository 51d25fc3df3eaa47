#include "model/options/table.h"

const struct setting query_settings[] = {
    { OPTION("csv", FLAG, query.csv, JOBS | USAGE), .help = "Print CSV" },
    { 0 },
};
