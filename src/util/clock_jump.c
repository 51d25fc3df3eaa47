#include "util/clock_jump.h"

#include <math.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/units.h"

#define JUMP_SECONDS 10

void clock_warn_of_jump(double *last_offset)
{
    double steady = clock_steady(), offset = clock_wall() - steady;
    /* If the process was stopped between the two readings, that would look like a jump. */
    if (clock_steady() - steady > 1)
        return;
    double jump = offset - *last_offset;
    *last_offset = offset;
    if (!(fabs(jump) > JUMP_SECONDS))
        return;
    log_warning("this machine's clock has jumped %s by %s; jobs' durations do not depend on it",
                jump > 0 ? "ahead" : "back", units_duration(round(fabs(jump))).text);
}
