/* A listing in scontrol's layout with users' texts in it, for the unit test and the fuzz target. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "scheduler/slurm/listing.h"

#define LISTING_MARK "|Secret12"
/* For each of the jobs 6, 7 and 8: its name, its account, a text above its nodes' lines, and one
 * below. Last comes the name that job 7 takes between two commands. */
#define LISTING_TEXTS 13

static inline char *true_allocation(int id)
{
    return g_strdup_printf("\n     Nodes=n1 CPU_IDs=%d Mem=9 GRES=gpu:1(IDX:%d)"
                           "\n     Nodes=n2 CPU_IDs=0 Mem=9 GRES="
                           "\n   MinCPUsNode=1 MinMemoryCPU=9M",
                           id, id);
}

/* Job 8 has ended. */
static inline void append_record(GString *out, int id, const char *name, const char *const *texts,
                                 bool detailed)
{
    g_autofree char *held = true_allocation(id);
    g_string_append_printf(
        out,
        "JobId=%d JobName=%s\n%s   UserId=a(1) GroupId=a(1)\n   Priority=1 Account=%s QOS=normal\n"
        "   JobState=%s Reason=None\n   SubmitTime=" LISTING_MARK " EligibleTime=" LISTING_MARK "\n"
        "   BatchFeatures=%s\n   Socks/Node=*%s%s\n   Command=%s\n\n",
        id, name, detailed ? "   SLUID=s5KDMB0PGS5500\n" : "", texts[1],
        id == 8 ? "COMPLETED" : "RUNNING", texts[2], detailed ? "\n   JOB_GRES=gpu:1" : "",
        detailed ? held : strstr(held, "\n   MinCPUs"), texts[3]);
}

/* The listing of all may leave a job in doubt, and those of the job alone may not. */
static inline bool listing_is_read_right(const char *const *texts)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (int id = 6; id <= 8; id++)
        append_record(all, id, texts[(id - 6) * 4], &texts[(id - 6) * 4], true);
    bool right = true;
    for (int id = 6; id <= 8; id++) {
        const char *const *own = &texts[(id - 6) * 4];
        g_autoptr(GString) detailed = g_string_new(NULL);
        g_autoptr(GString) plain = g_string_new(NULL);
        append_record(detailed, id, own[0], own, true);
        append_record(plain, id, id == 7 ? texts[LISTING_TEXTS - 1] : own[0], own, false);
        g_autofree char *number = g_strdup_printf("%d", id);
        g_autofree char *truth = id == 8 ? g_strdup("") : true_allocation(id);
        g_autofree char *among = listing_allocation(all->str, LISTING_MARK, number);
        g_autofree char *alone =
            listing_added_allocation(detailed->str, plain->str, LISTING_MARK, number);
        right &= (!among || strcmp(among, truth) == 0) && g_strcmp0(alone, truth) == 0;
    }
    return right;
}
