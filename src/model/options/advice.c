#include "model/options/table.h"

const struct setting advice_settings[] = {
    { OPTION("advice-after", DURATION, advice.after, HUB | RUN), "DURATION", "60s",
      .help = "Give no advice on a job that is shorter than this" },
    { 0 },
};
