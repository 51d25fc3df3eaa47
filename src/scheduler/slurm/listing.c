#include "scheduler/slurm/listing.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "util/text.h"

#define STATE_LINE "\n   JobState="
#define NODES_LINE "\n     Nodes="
#define TOTAL_LINE "\n   JOB_GRES="
#define REQUEST_LINE "\n   MinCPUsNode="

/* The line break before the next true SubmitTime line, or NULL. */
static const char *next_anchor(const char *text, const char *mark)
{
    g_autofree char *line = g_strconcat("\n   SubmitTime=", mark, NULL);
    return strstr(text, line);
}

static const char *find_between(const char *start, const char *end, const char *text)
{
    return memmem(start, end - start, text, strlen(text));
}

/* Slurm still shows the nodes of a job that has ended, but with no GPUs. No user's text stands
 * between the state and the anchor, so the last state line before the anchor is the true one. */
static bool holds_its_nodes(const char *record, const char *anchor)
{
    static const char *const holding[] = { "RUNNING", "SUSPENDED", "CONFIGURING", "SIGNALING",
                                           "STOPPED", "RESIZING",  NULL };
    const char *line = g_strrstr_len(record, anchor - record, STATE_LINE);
    if (!line)
        return false;
    line += strlen(STATE_LINE);
    g_autofree char *state = g_strndup(line, strcspn(line, " \n"));
    return g_strv_contains(holding, state);
}

/* The end of the nodes' lines, and of the line with the memory request that follows them. */
static const char *end_of_allocation(const char *at)
{
    while (text_after(at, NODES_LINE))
        at = strchrnul(at + 1, '\n');
    return text_after(at, REQUEST_LINE) ? strchrnul(at + 1, '\n') : at;
}

/* The job's first line, if no text imitates it. */
static const char *only_heading(const char *listing, const char *id)
{
    g_autofree char *line = g_strdup_printf("\nJobId=%s ", id);
    const char *first = text_after(listing, line + 1) ? listing : strstr(listing, line);
    return first && !strstr(first + 1, line) ? first : NULL;
}

char *listing_allocation(const char *listing, const char *mark, const char *id)
{
    const char *record = only_heading(listing, id);
    const char *anchor = record ? next_anchor(record, mark) : NULL;
    if (!anchor)
        return NULL;
    if (!holds_its_nodes(record, anchor))
        return g_strdup("");
    const char *limit = next_anchor(anchor + 1, mark) ?: strchr(anchor, '\0');
    const char *start = find_between(anchor, limit, NODES_LINE);
    if (!start)
        return g_strdup("");
    const char *end = end_of_allocation(start);
    return find_between(end, limit, NODES_LINE) ? NULL : g_strndup(start, end - start);
}

char *listing_added_allocation(const char *detailed, const char *plain, const char *mark,
                               const char *id)
{
    g_autofree char *heading = g_strdup_printf("JobId=%s ", id);
    const char *at = next_anchor(detailed, mark), *other = next_anchor(plain, mark);
    if (!text_after(detailed, heading) || !at || !other)
        return NULL;
    if (!holds_its_nodes(detailed, at))
        return g_strdup("");
    /* The comparison starts below the name, which the owner can change between the two commands. */
    const char *line = at;
    for (; *at && *at == *other; at++, other++)
        if (*at == '\n')
            line = at;
    if (text_after(line, TOTAL_LINE))
        line = strchrnul(line + 1, '\n');
    return text_after(line, NODES_LINE) ? g_strndup(line, end_of_allocation(line) - line) : NULL;
}
