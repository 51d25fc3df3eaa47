/* The run command's own options. */
#pragma once

#include "settings/settings.h"

struct run_options {
    char *json_file;
    bool quiet, process_tree;
};
