#include "model/options/table.h"

const struct setting run_settings[] = {
    { OPTION("json", TEXT, run.json_file, RUN), "FILE",
      .help = "Also write the record to this file" },
    { 0 },
};
