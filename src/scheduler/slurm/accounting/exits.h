/* Up to Slurm 25.05, sacct's table takes 128 off an exit code that is not below that, so its 9 can
 * be 9 or 137. The controller has the whole code for as long as it remembers the job. */
#pragma once

#include <glib.h>

/* Where else the whole code is. */
enum exit_source { EXITS_NOWHERE, EXITS_IN_JSON, EXITS_IN_TABLE };

/* By the output of "sacct --version". */
enum exit_source exits_source(const char *version);

/* The verdicts of those struct slurm_run whose code such a table may have changed. */
GPtrArray *exits_in_doubt(const GPtrArray *runs);

/* Gives each verdict the code of its struct slurm_run among the controller's. Returns those that
 * have none there, whose code is then unknown. */
GPtrArray *exits_take_remembered(GPtrArray *entries, const GPtrArray *remembered);

/* Gives the verdicts the codes that the output of "sacct --json" has for them. */
void exits_take_json(GPtrArray *entries, const char *output);
