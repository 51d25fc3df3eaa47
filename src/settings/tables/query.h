/* Options of the commands that list and report on records. */
#pragma once

#include "settings/settings.h"

struct query_options {
    bool csv;
    char *html, *apply;
    char *account, *queue, *node, *scheduler, *array, *search;
    GStrv states;
    char *since, *until, *period, *by;
    double limit, run, wait;
};
