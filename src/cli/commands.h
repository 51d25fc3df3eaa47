/* The users' commands, a file each. A command that fails sets error; main prints it. */
#pragma once

#include "model/options.h"

bool command_top(const struct options *options, GError **error);
bool command_gpus(const struct options *options, GError **error);
bool command_doctor(const struct options *options, GError **error);
bool command_capture(const struct options *options, GError **error);
