#include "model/options/table.h"

const struct setting access_settings[] = {
    { 0 },
};
