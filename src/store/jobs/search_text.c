#include "store/jobs/search_text.h"

#include <string.h>

#include "store/jobs/index.h"
#include "util/foreach.h"

void search_text_clear(struct search_text *search)
{
    g_free(search->id);
    id_meanings_clear(&search->means);
    g_free(search->pattern);
    g_free(search->lower);
    g_clear_pointer(&search->names, g_array_unref);
}

struct search_text search_text_of(store_t *store, const char *text, bool indexed)
{
    struct search_text search = { text, g_strdup(text), schedulers_parse_id(text),
                                  .lower = indexed ? NULL : g_utf8_strdown(text, -1) };
    if (search.means.enclosing) {
        g_free(search.id);
        search.id = g_steal_pointer(&search.means.enclosing);
        id_meanings_clear(&search.means);
        search.means = schedulers_parse_id(search.id);
    }
    search.array = search.means.whole_array ?: search.id;
    g_autofree char *folded = index_fold(text);
    GString *pattern = g_string_new("%");
    for (const char *at = folded; *at; at++)
        g_string_append_printf(pattern, "%s%c", strchr("%_!", *at) ? "!" : "", *at);
    search.pattern = g_string_free(g_string_append_c(pattern, '%'), FALSE);
    g_auto(sql_draft) draft = sql_draft_new("");
    sql_draft_add(&draft, NAMES_LIKE, sql_text(search.pattern));
    /* SQLite refuses a very long pattern, and no name is that long. */
    bool may_match = strlen(text) <= 8 * (size_t)WIRE_TEXT_LIMIT;
    sql_draft_add(&draft, " LIMIT ?", sql_integer(FEW_NAMES + 1));
    search.names = sql_integers(may_match ? sql_draft_query(store->db, &draft) : NULL);
    return search;
}

void search_text_add_ids(const struct search_text *search, sql_draft *draft)
{
    struct sql_value id = sql_text(search->id);
    /* A comma follows a plus in ASCII, and a slash a dot. So the ranges match the components "ID+"
     * of a heterogeneous job, and "ID." with a server. */
    sql_draft_add(draft,
                  "SELECT id AS job FROM jobs WHERE job_id = ?"
                  " UNION SELECT job FROM job_aliases WHERE alias = ?"
                  " UNION SELECT job FROM job_aliases WHERE alias > ? || '+' AND alias < ? || ','",
                  id);
    for (const struct scheduler *const *one = schedulers; *one; one++) {
        if (!(*one)->ids_end_in_server)
            continue;
        sql_draft_add(
            draft, " UNION SELECT id FROM jobs WHERE job_id > ? || '.' AND job_id < ? || '/'", id);
        sql_draft_add(draft, " AND manager = ?", sql_text((*one)->name));
    }
    if (!search->means.array)
        return;
    sql_draft_add(draft, " UNION SELECT id FROM jobs WHERE array_id = ?",
                  sql_text(search->means.array));
    sql_draft_add(draft, " AND array_index = ?", sql_real(search->means.index));
}

/* For runs whose names are not in job_names yet. SQL's lower() knows only ASCII, so the other
 * letters of the text are replaced one by one. */
static void add_unindexed_name(sql_draft *draft, const char *lower)
{
    g_autoptr(GString) letters = g_string_new(NULL);
    g_string_append(draft->text, " OR (name_id IS NULL AND length(replace(");
    for (const char *at = lower; *at && letters->len < 64; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (g_unichar_toupper(letter) < 0x80 || g_unichar_toupper(letter) == letter ||
            g_utf8_strchr(letters->str, -1, letter))
            continue;
        g_string_append_unichar(letters, letter);
        g_string_append(draft->text, "replace(");
    }
    g_string_append(draft->text, "lower(title)");
    /* These letters are all outside ASCII, so they are safe within quotes. */
    for (const char *at = letters->str; *at; at = g_utf8_next_char(at)) {
        g_string_append_unichar(g_string_append(draft->text, ", '"),
                                g_unichar_toupper(g_utf8_get_char(at)));
        g_string_append_unichar(g_string_append(draft->text, "', '"), g_utf8_get_char(at));
        g_string_append(draft->text, "')");
    }
    sql_draft_add(draft, ", ?, '')) < length(title))", sql_text(lower));
}

void search_text_restrict(const struct search_text *search, sql_draft *draft)
{
    if (!search->text)
        return;
    sql_draft_add(draft, " AND (user_name = ? OR account = ?", sql_text(search->text));
    sql_draft_add(draft, " OR array_id = ?", sql_text(search->array));
    if (search->names->len > FEW_NAMES)
        sql_draft_add(draft, " OR name_id IN (" NAMES_LIKE ")", sql_text(search->pattern));
    else
        ELEMENTS_FOREACH (const int64_t, name, search->names)
            sql_draft_add(draft, " OR name_id = ?", sql_integer(*name));
    if (search->lower)
        add_unindexed_name(draft, search->lower);
    g_string_append(draft->text, " OR id IN (");
    search_text_add_ids(search, draft);
    g_string_append(draft->text, "))");
}
