/* Applies advice to a job script for bsub. */
#pragma once

#include "scheduler/script/script.h"

extern const struct script_syntax lsf_syntax;
bool lsf_apply(struct script *script, const struct script *advice, const char *remove,
               GError **error);
