/* Finds what a job holds on each node in the output of "scontrol -d show job", the only command
 * that names its GPUs.
 *
 * Users' texts stand before and after those lines, and can imitate any line or whole records. But
 * scontrol prints times in the caller's format, and ours is a secret mark. So each record has one
 * SubmitTime line that nobody can forge. And since texts can only add lines, a line that must be
 * there and stands once is the true one.
 *
 * Both functions return the true lines as a new string, which is empty if the job no longer runs,
 * or NULL if they cannot tell. */
#pragma once

/* In a listing of any jobs, which must include this one. */
char *listing_allocation(const char *listing, const char *mark, const char *id);

/* In two listings of this job alone, with and without -d, whatever its texts are: the true lines
 * are those that -d adds. */
char *listing_added_allocation(const char *detailed, const char *plain, const char *mark,
                               const char *id);
