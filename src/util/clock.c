#include "util/clock.h"

#include <math.h>
#include <time.h>

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_steady(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

double clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

struct timeval clock_timeval(double seconds)
{
    int64_t microseconds = (int64_t)ceil(fmax(seconds, 0) * 1e6);
    return (struct timeval){ .tv_sec = microseconds / 1000000, .tv_usec = microseconds % 1000000 };
}
