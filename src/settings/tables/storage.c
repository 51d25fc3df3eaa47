#include "settings/tables/table.h"

const struct setting storage_settings[] = {
    { OPTION("database", TEXT, storage.database, OPENS_STORE), "URL",
      .help = "Keep the records in PostgreSQL: postgresql://USER@HOST/NAME",
      .variable = "JOBGAUGE_DATABASE" },
    { OPTION("tsdb", TEXT, storage.tsdb, HUB | STORE), "URL",
      .help = "Keep the time series in this VictoriaMetrics or Prometheus",
      .variable = "JOBGAUGE_TSDB" },
    { OPTION("tsdb-read", TEXT, storage.tsdb_read, HUB | STORE), "URL",
      .help = "Where it takes queries, if that does not follow from --tsdb" },
    { OPTION("tsdb-ca", TEXT, storage.tsdb_ca, HUB | STORE), "FILE",
      .help = "Trust these PEM certificates for it, in place of the system's" },
    { OPTION("token-file", TEXT, storage.token_file, HUB), "FILE",
      .help = "The token that agents must show (agent.token in --data, made if missing)" },
    { 0 },
};
