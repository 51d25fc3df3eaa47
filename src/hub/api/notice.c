/* Explains an empty result that comes of a mistyped name. It looks only at jobs in the caller's
 * scope, so a name that is hidden reads just like one that does not exist. */
#include "hub/api/call.h"

#include <string.h>

#include "store/usage/usage.h"
#include "util/suggestion.h"
#include "util/text.h"

static char *explain(const struct call *call, const char *what, const char *column,
                     const char *typed)
{
    if (!typed || usage_has_name(call->store, &call->scope, column, typed))
        return NULL;
    g_autofree char *clean = text_clean(typed, WIRE_TEXT_LIMIT);
    if (strchr(typed, ','))
        return g_strdup_printf("%s takes one name, and \"%s\" is a list; ask for one at a time",
                               what, clean);
    g_autoptr(GPtrArray) names = usage_names(call->store, &call->scope, column);
    struct suggestion suggestion = { .typed = typed };
    for (unsigned i = 0; i < names->len; i++)
        suggestion_offer(&suggestion, names->pdata[i]);
    g_autofree char *hint = suggestion_text(&suggestion, "");
    return g_strdup_printf("no job %shas the %s \"%s\"%s",
                           call->scope.all ? "" : "that you may see ", what, clean, hint);
}

void call_explain_empty(struct call *call, const struct job_filter *filter)
{
    const char *const names[][3] = { { "user", "user_name", filter->user },
                                     { "account", "account", filter->account },
                                     { "queue", "queue", filter->queue },
                                     { "cluster", "cluster", filter->cluster } };
    for (size_t i = 0; i < G_N_ELEMENTS(names) && !call->notice; i++)
        call->notice = explain(call, names[i][0], names[i][1], names[i][2]);
}
