#include "model/options/table.h"

const struct setting storage_settings[] = {
    { 0 },
};
