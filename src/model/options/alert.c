#include "model/options/table.h"

const struct setting alert_settings[] = {
    { 0 },
};
