/* Reads the affinity[] section of an LSF resource requirement. */
#include "scheduler/lsf/lsf.h"

#include <string.h>

#include "util/number.h"

double lsf_cpus_per_task(const char *requirement)
{
    const char *section = requirement ? strstr(requirement, "affinity[") : NULL;
    if (!section)
        return 1;
    /* "affinity[core(4,exclusive=(core,alljobs))*2:cpubind=core]" */
    g_autoptr(GRegex) regex = g_regex_new("^affinity\\[\\s*(core|thread|socket|numa)\\s*\\(\\s*("
                                          "\\d{1,6})(?:[^()]|\\([^()]*+\\))*+\\)(?:\\*(\\d{1,6}))?",
                                          G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) found = NULL;
    if (!g_regex_match(regex, section, 0, &found))
        return 1;
    g_auto(GStrv) pieces = g_match_info_fetch_all(found);
    if (strcmp(pieces[1], "core") != 0 && strcmp(pieces[1], "thread") != 0)
        return UNKNOWN;
    return fmax(parse_count(pieces[2]) * known_or(parse_count(pieces[3]), 1), 1);
}
