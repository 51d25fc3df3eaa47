/* Notices when the wall clock is set. */
#pragma once

#include <stdbool.h>

/* Whether it has jumped by more than 10 s since the call before; if so, it warns. For one caller in
 * a program. */
bool clock_has_jumped(void);
