/* Finds what the commands in a job script ask of the job. This is not a shell: it knows the usual
 * ways to write a launcher's options, and follows no control flow. */
#pragma once

#include "scheduler/script/script.h"

/* The name of an empty marker option that precedes the options of each launcher call. */
#define SCRIPT_CALL "call"
/* The same marker, for the options in a shell variable that some call expands. */
#define SCRIPT_LIST "list"

/* Appends the options of each call of a launcher, such as srun, to the script's options. Returns
 * the index of the first. */
unsigned script_read_launches(struct script *script, const char *command);

/* Whether some command is started in the background, or through a tool that starts many. */
bool script_runs_side_by_side(const struct script *script);

/* Whether a command, once edited, reads the variable and has no default for it. */
bool script_reads_variable(const struct script *script, const char *name);

/* False if an mpirun names a number of ranks that fitted the slots before, and would not after. */
bool script_check_ranks(const struct script *script, double before, double after, GError **error);
