/* Joins the rows of a resized job. sacct has a row, here called a piece, for each size that a run
 * has had. A piece's submit time is the moment of the resize, and nothing else is reliable:
 *
 * - A later piece's start is that moment, or else the start of the whole run.
 * - If slurmdbd was away, the piece before is left with the new size, and perhaps with no end.
 *
 * Each function takes an array of struct slurm_run. */
#pragma once

#include "scheduler/slurm/accounting/sacct.h"

/* When the run took on the size that the row shows. */
double pieces_beginning(const struct slurm_run *run);

/* Whether the row may be a piece that has others before it. */
bool pieces_may_follow(const struct slurm_run *run);

/* Sorts the rows, drops those that came twice, and links each piece to the one before. */
void pieces_link(GPtrArray *runs);

/* Leaves one row for each run. It holds the mean of its sizes, which gives the true hours. */
void pieces_join(GPtrArray *runs, double now);
