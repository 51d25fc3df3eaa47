#include "node/cgroup/memory_bound.h"

#include <string.h>
#include <unistd.h>

#include "util/number.h"
#include "util/text.h"

#define HUGE_PAGES "sys/kernel/mm/transparent_hugepage"

struct page_sizes page_sizes_read(const root *node)
{
    double page = (double)sysconf(_SC_PAGESIZE);
    /* A huge page is what one page of page table entries can map. */
    struct page_sizes sizes = { page, known_or(root_read_count(node, HUGE_PAGES "/hpage_pmd_size"),
                                               page * page / sizeof(uint64_t)) };
    /* From Linux 6.8 a site can turn on smaller huge pages, which count as ordinary faults. */
    g_autoptr(GPtrArray) names = root_list(node, ROOT_FOLDERS, HUGE_PAGES);
    for (unsigned i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i], *digits = text_after(name, "hugepages-");
        g_autofree char *mode = root_read(node, HUGE_PAGES "/%s/enabled", name);
        uint64_t kib;
        if (digits && scan_digits(&digits, &kib) && (double)kib * KIB < sizes.huge && mode &&
            !strstr(mode, "[never]"))
            sizes.fault = fmax(sizes.fault, (double)kib * KIB);
    }
    return sizes;
}

void memory_bound_init(struct memory_bound *bound)
{
    *bound = (struct memory_bound){ .most = UNKNOWN };
}

/* Old kernels forget the counts of a step that has ended, so after a fall the gain has no bound. */
static double gain(double before, double after)
{
    return after >= before ? after - before : INFINITY;
}

static double mapped_cache(const struct memory_sample *sample)
{
    return fmin(known_or(sample->mapped, 0), sample->cache);
}

static double most_between(const struct memory_sample *before, const struct memory_sample *now,
                           const struct page_sizes *sizes)
{
    double faults = gain(before->faults, now->faults);
    /* A kernel that counts no huge pages has none. */
    double huge = gain(known_or(before->huge_pages, 0), known_or(now->huge_pages, 0));
    double in_huge_pages = (now->huge_are_nodes ? fmin(huge, faults) : huge) * sizes->huge;

    double unmapped = fmax(before->need - before->anonymous, now->need - now->anonymous);
    double by_faults = before->anonymous + unmapped + faults * sizes->fault + in_huge_pages;
    double by_charges =
        before->need + gain(before->charges, now->charges) * sizes->fault + in_huge_pages;
    double most = fmax(known_or(by_faults, INFINITY), now->charged_peak - now->cache);
    double mapped = fmax(mapped_cache(before), mapped_cache(now));
    return fmax(fmin(fmin(most, by_charges) + mapped, now->charged_peak), now->need);
}

double memory_bound_add(struct memory_bound *bound, const struct memory_sample *now,
                        const struct page_sizes *sizes)
{
    /* Skip an incomplete sample: the next complete one covers this period too. */
    if (!known(now->charged_peak + now->need))
        return UNKNOWN;
    bound->most = fmax(bound->most, most_between(&bound->last, now, sizes));
    bound->last = *now;
    return bound->most;
}
