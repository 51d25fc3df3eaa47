#include "store/jobs/filter.h"

#include "util/number.h"

static bool uids_differ(double a, double b)
{
    return known(a) && known(b) && a != b;
}

bool scope_includes(const struct scope *scope, const char *user, double uid, const char *account)
{
    return scope->all ||
           (user && g_strcmp0(scope->user, user) == 0 && !uids_differ(scope->uid, uid)) ||
           (account && scope->accounts && g_strv_contains((const char **)scope->accounts, account));
}

void scope_restrict(const struct scope *scope, sql_draft *draft)
{
    if (scope->all)
        return;
    sql_draft_add(draft, " AND (user_name = ?", sql_text(scope->user));
    sql_draft_add_if(draft, " AND coalesce(uid, ?) = ?", sql_real(scope->uid));
    for (char **account = scope->accounts; account && *account; account++)
        sql_draft_add(draft, " OR account = ?", sql_text(*account));
    g_string_append_c(draft->text, ')');
}
