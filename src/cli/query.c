#include "cli/query.h"

#include <string.h>

#include "net/hub_client.h"
#include "util/clock.h"
#include "util/csv.h"
#include "util/dates.h"
#include "util/error.h"
#include "util/log.h"
#include "util/number.h"
#include "util/program.h"

/* Only the spelling is checked: what a date means depends on the hub's time zone. */
static bool check_date(const char *option, const char *text, GError **error)
{
    g_autoptr(GTimeZone) zone = dates_zone(NULL, NULL);
    struct span span;
    if (!text || dates_parse(text, zone, clock_wall(), &span, error))
        return true;
    g_prefix_error(error, "--%s: ", option);
    return false;
}

static bool check_whole(const char *option, double number, GError **error)
{
    return !known(number) || number == floor(number) ||
           fail_as(error, ERROR_USAGE, "--%s: %g is not a whole number", option, number);
}

/* sacct takes a list here, but the hub would match no job and report zero usage. */
static bool check_name(const char *option, const char *name, GError **error)
{
    return !name || !strpbrk(name, ",[") ||
           fail_as(error, ERROR_USAGE,
                   "--%s takes one name, and \"%s\" is a list; ask for one at a time", option,
                   name);
}

bool query_check(const struct options *options, GError **error)
{
    const struct query_options *query = &options->query;
    if (options->json && query->csv)
        return fail_as(error, ERROR_USAGE, "give --json or --csv, not both");
    if (options->json && query->html)
        return fail_as(error, ERROR_USAGE, "give --json or --html, not both");
    if (query->period && (query->since || query->until))
        return fail_as(error, ERROR_USAGE, "give --period, or --since and --until, not both");
    return check_date("since", query->since, error) && check_date("until", query->until, error) &&
           check_date("period", query->period, error) && check_name("user", options->user, error) &&
           check_name("account", query->account, error) &&
           check_name("queue", query->queue, error) && check_name("node", query->node, error) &&
           check_whole("limit", query->limit, error) && check_whole("run", query->run, error);
}

void query_add(GString *path, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(path, "%c%s=", strchr(path->str, '?') ? '&' : '?', name);
    g_string_append_uri_escaped(path, value, NULL, FALSE);
}

void query_add_filters(GString *path, const struct options *options)
{
    const struct query_options *query = &options->query;
    const char *const filters[][2] = {
        { "user", options->user },       { "account", query->account },   { "queue", query->queue },
        { "cluster", options->cluster }, { "manager", query->scheduler }, { "node", query->node },
        { "array", query->array },       { "search", query->search },     { "since", query->since },
        { "until", query->until },       { "period", query->period },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        query_add(path, filters[i][0], filters[i][1]);
}

json_t *query_ask(const struct options *options, const GString *path, const char *key,
                  GError **error)
{
    g_autoptr(json_t) reply = hub_get(options, path->str, error);
    if (reply && !json_object_get(reply, key)) {
        fail_with(error, "the reply has no \"%s\"; is --hub the address of a jobgauge hub?", key);
        return NULL;
    }
    const char *notice = json_get_text(reply, "notice");
    if (notice)
        log_info("%s", notice);
    return g_steal_pointer(&reply);
}

bool query_print_json(const json_t *value, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    json_append(out, json_incref((json_t *)value), JSON_INDENT(2));
    return program_print(g_string_append_c(out, '\n'), error);
}

void query_csv_heading(GString *out, const char *const *keys)
{
    for (; *keys; keys++)
        g_string_append_printf(out, "%s%c", *keys, keys[1] ? ',' : '\n');
}

/* An advice finding is written as the name of its rule. */
static void append_list(GString *out, const json_t *list)
{
    g_autoptr(GString) words = g_string_new(NULL);
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item)
        g_string_append_printf(words, "%s%s", i ? " " : "",
                               json_string_value(item) ?: json_get_text(item, "rule") ?: "");
    csv_append_text(out, words->str);
}

void query_csv_row(GString *out, const char *const *keys, const json_t *object, GTimeZone *zone)
{
    static const char *const times[] = { "start", "end", "since", "until", NULL };
    for (; *keys; keys++) {
        const json_t *value = json_object_get(object, *keys);
        if (json_is_number(value) && g_strv_contains(times, *keys))
            g_string_append(out, dates_format(json_number_value(value), zone, DATE_ISO).text);
        else if (json_is_number(value))
            csv_append_number(out, json_number_value(value));
        else if (json_is_boolean(value))
            g_string_append(out, json_is_true(value) ? "true" : "false");
        else if (json_is_array(value))
            append_list(out, value);
        else
            csv_append_text(out, json_string_value(value));
        g_string_append_c(out, keys[1] ? ',' : '\n');
    }
}
