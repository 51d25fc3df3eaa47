/* What the text of a search can stand for: an id in any spelling, a user, an account, or a part of
 * a name in any letter case. */
#pragma once

#include "scheduler/scheduler.h"
#include "store/store.h"

/* Up to this many names that match are listed. */
#define FEW_NAMES 16
/* A query for the names that match, given the pattern. */
#define NAMES_LIKE "SELECT id FROM job_names WHERE folded LIKE ? ESCAPE '!'"

typedef struct search_text {
    const char *text;
    char *id; /* the text, or the job that it names a step of */
    struct id_meanings means;
    const char *array; /* the whole array that it can mean */
    char *pattern;
    GArray *names; /* of int64_t; more than FEW_NAMES stand for any number */
    char *lower;   /* the text in lower case; NULL if job_names has all names */
} search_text_t;

struct search_text search_text_of(store_t *store, const char *text, bool indexed);
void search_text_clear(struct search_text *search);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(search_text_t, search_text_clear)

/* Appends a query for the runs that have the id, in any of its spellings but a whole array's. */
void search_text_add_ids(const struct search_text *search, sql_draft *draft);

/* Adds " AND ..." for the table jobs, unless the search is zeroed. */
void search_text_restrict(const struct search_text *search, sql_draft *draft);
