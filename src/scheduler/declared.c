#include "scheduler/declared.h"

#include <string.h>

#include "util/error.h"
#include "util/number.h"

#define AMOUNT_LIMIT 1e15

double declared_amount(const char *text)
{
    if (!text || !*text || text[strspn(text, "0123456789.")])
        return UNKNOWN;
    char *end;
    double amount = g_ascii_strtod(text, &end);
    return !*end && amount <= AMOUNT_LIMIT ? amount : UNKNOWN;
}

/* A name ends up in JSON keys, labels and a variable's name. */
static bool is_plain(const char *name)
{
    return g_ascii_isalpha(*name) && strlen(name) <= DECLARED_NAME_LIMIT &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static bool is_ours(const char *name)
{
    static const char *const measured[] = { "cpus", "gpus", "mem", "disk", NULL };
    return g_strv_contains(measured, name) || g_str_has_prefix(name, "mig_") ||
           g_str_has_suffix(name, "_revocable");
}

static bool add(struct declared_resources *declared, const char *item, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(item, -1);
    /* Mesos and Slurm write NAME:COUNT. */
    g_auto(GStrv) parts = g_strsplit_set(lower, "=:", 2);
    double capacity = parts[0] && parts[1] ? declared_amount(g_strstrip(parts[1])) : UNKNOWN;
    if (!known(capacity))
        return fail_as(error, ERROR_USAGE, "\"%s\" is not NAME=COUNT, such as fpgas=2", item);
    const char *name = g_strstrip(parts[0]);
    if (!is_plain(name))
        return fail_as(error, ERROR_USAGE,
                       "\"%s\": a name is a letter and at most %d more letters, digits or _", item,
                       DECLARED_NAME_LIMIT - 1);
    if (is_ours(name))
        return fail_as(error, ERROR_USAGE, "%s is found on the node and cannot be declared", name);
    for (unsigned i = 0; i < declared->count; i++)
        if (strcmp(declared->list[i].name, name) == 0)
            return fail_as(error, ERROR_USAGE, "%s is declared twice", name);
    if (declared->count == DECLARED_LIMIT)
        return fail_as(error, ERROR_USAGE, "more than the limit of %d resources", DECLARED_LIMIT);

    struct declared_resource *resource = &declared->list[declared->count++];
    g_autofree char *upper = g_ascii_strup(name, -1);
    g_strlcpy(resource->name, name, sizeof resource->name);
    g_snprintf(resource->variable, sizeof resource->variable, "JOBGAUGE_HOLDS_%s", upper);
    resource->capacity = capacity;
    return true;
}

bool declared_parse(struct declared_resources *declared, GStrv items, GError **error)
{
    declared->count = 0;
    for (char **item = items; item && *item; item++)
        if (!add(declared, *item, error)) {
            g_prefix_error(error, "--resource: ");
            return false;
        }
    return true;
}
