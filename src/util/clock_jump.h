/* Notices when the wall clock is set. */
#pragma once

/* Warns if it has jumped by more than 10 s since the call before. The caller keeps *last_offset for
 * it, which starts as unknown. */
void clock_warn_of_jump(double *last_offset);
