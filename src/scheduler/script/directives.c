#include "scheduler/script/directives.h"

#include "util/number.h"

struct short_text directive_size(double bytes, const char *mebibytes, const char *gibibytes)
{
    struct short_text size;
    double count = ceil(bytes / MIB);
    bool large = fmod(count, 1024) == 0;
    g_snprintf(size.text, sizeof size.text, "%.0f%s", large ? count / 1024 : count,
               large ? gibibytes : mebibytes);
    return size;
}

struct short_text directive_hours(double seconds)
{
    struct short_text time;
    double minutes = ceil(seconds / 60);
    g_snprintf(time.text, sizeof time.text, "%02.0f:%02.0f", floor(minutes / 60),
               fmod(minutes, 60));
    return time;
}
