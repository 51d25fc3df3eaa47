/* Applies advice to a job script for qsub. */
#pragma once

#include "scheduler/script/script.h"

extern const struct script_syntax openpbs_syntax;
bool openpbs_apply(struct script *script, const struct script *advice, const char *remove,
                   GError **error);
