/* Splits the options of "jobgauge serve" among serve itself, the hub and the agent. */
#pragma once

#include "settings/options.h"

/* As settings_parse, for the options of all three. */
GHashTable *serve_arguments_parse(char **argv, GError **error);

/* Those of the given options that are for one of the three commands, in a new table. */
GHashTable *serve_arguments_for(GHashTable *given, enum command command);
