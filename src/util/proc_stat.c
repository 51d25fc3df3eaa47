#include "util/proc_stat.h"

#include <glib.h>
#include <string.h>

#include "util/number.h"

/* The name is the second field, and can hold spaces and parentheses of its own. */
static const char *end_of_name(const char *stat)
{
    return stat ? strrchr(stat, ')') : NULL;
}

double proc_stat_field(const char *stat, enum proc_stat_field field)
{
    const char *at = end_of_name(stat);
    for (unsigned number = 2; at && number < field; number++)
        at = strchr(at + 1, ' ');
    return at ? parse_count(at + 1) : UNKNOWN;
}

char proc_stat_state(const char *stat)
{
    const char *end = end_of_name(stat);
    if (!end || end[1] != ' ')
        return '\0';
    return end[2];
}

bool proc_stat_name(const char *stat, char name[PROC_NAME_SIZE])
{
    const char *end = end_of_name(stat), *open = end ? memchr(stat, '(', end - stat) : NULL;
    if (open)
        g_strlcpy(name, open + 1, MIN(end - open, PROC_NAME_SIZE));
    return open != NULL;
}
