/* Computes an upper bound on the memory that a job needed, including spikes between samples.
 *
 * The kernel's peak misses nothing, but it counts page cache, and so reaches the limit in any job
 * that reads enough. Between two samples the job's need can be bounded more closely:
 *
 * - Memory that a program touches arrives by page faults, which the kernel counts.
 * - Other memory, such as a file in tmpfs, arrives without them. It is taken to have fitted between
 *   the kernel's peak and the cache that is there at the second sample.
 * - Cgroup v1 also counts every page that is charged, which bounds both.
 *
 * Cache that a program has mapped, as a search does with its index, counts too. The kernel can drop
 * it, but the job then crawls until its time limit.
 *
 * What can be missed is a file in tmpfs that comes and goes between two samples, if new cache
 * has then filled its place before the second. */
#pragma once

#include "util/root.h"

/* In bytes. */
struct page_sizes {
    double fault; /* the most that a fault brings, unless it is counted as a huge page */
    double huge;
};
struct page_sizes page_sizes_read(const root *node);

/* Sizes are bytes, and counts run from the cgroup's creation. Any of them may be unknown. */
struct memory_sample {
    double need, anonymous, cache, charged_peak;
    double faults, charges;
    double huge_pages;   /* by a fault or by khugepaged */
    bool huge_are_nodes; /* v1 does not count a cgroup's huge pages, so the node's stand in */
    double mapped;       /* of files, those in tmpfs too */
};

struct memory_bound {
    struct memory_sample last;
    double most; /* unknown until the kernel has shown a peak */
};

void memory_bound_init(struct memory_bound *bound);

/* Returns the bound as of this sample; unknown if the sample lacks the need or the peak. */
double memory_bound_add(struct memory_bound *bound, const struct memory_sample *now,
                        const struct page_sizes *sizes);
