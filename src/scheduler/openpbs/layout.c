/* Where the pbs_cgroups hook puts a job:
 *   PREFIX.service/jobid/ID      v1, from 2020
 *   PREFIX.slice/PREFIX-ID.slice v1, before that, with the id escaped as systemd does
 *   PREFIX/ID                    v1, before that and without systemd
 *   PREFIX.service/jobs/NUMBER.N PBS Professional on v2, where the name has no server or index
 * An ID is NUMBER[INDEX].SERVER. The hook's own prefixes are pbspro and pbs_jobs. */
#include "scheduler/openpbs/openpbs.h"

#include <string.h>

#include "util/number.h"
#include "util/text.h"

static bool is_v2_parent(const char *path)
{
    return g_regex_match_simple("(^|/)pbs[^/]*\\.service/jobs$", path, G_REGEX_RAW, 0);
}

static bool is_older_parent(const char *path)
{
    return g_str_has_prefix(path, "pbs") && !strchr(path, '/') &&
           !g_str_has_suffix(path, ".service");
}

static bool is_parent(const char *path)
{
    return g_str_has_suffix(path, ".service/jobid") || is_older_parent(path) ||
           (g_str_has_suffix(path, "/jobs") && is_v2_parent(path));
}

bool openpbs_leads_to_jobs(const struct site *site G_GNUC_UNUSED, const char *path)
{
    return is_parent(path) || strcmp(text_last_component(path), "pbs_jobs.service") == 0;
}

/* "pbspro-31\x5b2\x5d.head.slice" in "pbspro.slice" gives "31[2].head"; or NULL. */
static char *id_in_slice(const char *parent, const char *name)
{
    size_t prefix = strlen(parent) - strlen(".slice");
    if (strncmp(name, parent, prefix) != 0 || name[prefix] != '-' ||
        !g_str_has_suffix(name, ".slice"))
        return NULL;
    GString *id = g_string_new(NULL);
    for (const char *at = name + prefix + 1, *end = strrchr(name, '.'); at < end; at++) {
        bool escaped = text_after(at, "\\x") && g_ascii_isxdigit(at[2]) && g_ascii_isxdigit(at[3]);
        g_string_append_c(
            id,
            escaped ? (char)(g_ascii_xdigit_value(at[2]) << 4 | g_ascii_xdigit_value(at[3])) : *at);
        at += escaped ? 3 : 0;
    }
    return g_string_free(id, FALSE);
}

bool openpbs_read_id(const char *id, struct job_identity *identity)
{
    const char *at = id;
    uint64_t number, index;
    if (!scan_digits(&at, &number) || g_str_has_suffix(id, ".orphan") || strchr(id, '/'))
        return false;
    bool element = *at == '[';
    if ((element && (at++, !scan_digits(&at, &index) || *at++ != ']')) || (*at && *at != '.'))
        return false;
    identity->id = description_text(id);
    identity->cluster = description_text(*at ? at + 1 : NULL);
    if (element) {
        identity->array_id = g_strdup_printf("%" G_GUINT64_FORMAT, number);
        identity->array_index = (double)index;
    }
    return true;
}

bool openpbs_match(const struct site *site G_GNUC_UNUSED, const char *path,
                   struct job_identity *identity)
{
    const char *name = text_last_component(path);
    g_autofree char *parent = g_strndup(path, name > path ? name - path - 1 : 0);
    if (!is_parent(parent))
        return false;
    if (g_str_has_suffix(parent, ".slice")) {
        g_autofree char *id = id_in_slice(parent, name);
        return id && openpbs_read_id(id, identity);
    }
    bool numbers_only = g_ascii_isdigit(*name) && !name[strspn(name, "0123456789.")];
    return (numbers_only && g_str_has_suffix(parent, "/jobs")) || openpbs_read_id(name, identity);
}
