/* Finds the runs that make up one job array, and sums them up. The array's id is not enough, since
 * ids are reused. */
#pragma once

#include "model/record/record.h"
#include "store/jobs/filter.h"
#include "store/jobs/pack.h"
#include "store/store.h"

/* Runs with one array id are grouped into bursts, between which none of them ran. A burst belongs
 * to the same array as the one before, unless it comes much later or repeats a finished element. */
#define BURST_GAP_SECONDS 3600.0
#define LONGEST_GAP_SECONDS (60 * 86400.0)

/* What tells the arrays of one id apart, besides time. An unknown cluster or user is empty. */
struct array_key {
    const char *array, *scheduler, *cluster, *user;
};
struct array_key array_key_of(const struct record *element);
bool array_keys_equal(const struct array_key *a, const struct array_key *b);
/* The same, but what is unknown matches anything. */
bool array_keys_match(const struct array_key *a, const struct array_key *b);

/* One run of an element. */
struct element {
    int64_t job;
    struct array_key key;
    const char *id, *account;
    double uid, index, start, end;
    bool running;
    bool may_return; /* it may run again, as after a requeue */
};

/* Whether the two runs cannot be of one array, if they are in different bursts. */
bool element_repeats(const struct element *later, const struct element *earlier);

typedef struct elements {
    GArray *runs; /* of struct element, in the order of their starts */
    GStringChunk *texts;
} elements_t;
void elements_clear(struct elements *elements);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(elements_t, elements_clear)

/* The one run, or none if it is no element. */
struct elements elements_of_job(store_t *store, int64_t job);
/* The runs that match the key. The scope may be NULL. */
struct elements elements_of_key(store_t *store, const struct array_key *key,
                                const struct scope *scope);
/* Those with an index from least to most, or with none if least is unknown. */
struct elements elements_between(store_t *store, const struct array_key *key, double least,
                                 double most);

/* A span of start times that has the runs of one array. The spans of a key leave no gaps. */
struct array_span {
    double since, until;
};
#define ARRAY_SPAN_END 1e18

/* Of struct array_span, in order. */
GArray *elements_spans(const struct elements *elements);

static inline bool array_span_has(const struct array_span *span, double start)
{
    return start >= span->since && start < span->until;
}

/* A summary of some elements, with the rows that the whole array's record needs. */
typedef struct array_part {
    struct array_summary *summary;
    uint64_t first, largest;
    double largest_memory;
    /* These cover all runs, even if the element has run again since. */
    uint64_t runs;
    uint64_t latest; /* of those that have the very key; or 0 */
    double latest_start, began;
    char *user, *account; /* NULL if unknown, or not the same for all */
    double uids[2];       /* the least and the most */
    bool mixed;           /* the runs differ in any of the last three */
} array_part_t;

struct array_part *array_part_new(void);
void array_part_free(struct array_part *part);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(array_part_t, array_part_free)

/* Of the runs in the span. load is jobs_load or the like. */
struct array_part *array_part_of(store_t *store, const struct elements *elements,
                                 const struct array_key *key, const struct array_span *span,
                                 struct record *(*load)(store_t *store, int64_t job));

/* from has the higher indexes. */
void array_part_join(struct array_part *into, const struct array_part *from);

/* True if the caller is sure to see all of its runs. If it is not mixed, false means none. */
bool array_part_is_in(const struct array_part *part, const struct scope *scope);

/* The second skips the spreads, which are most of the bytes. */
pack_function array_part_pack, array_part_unpack_briefly;
