#include "hub/auth/roles.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

/* A group's entry holds all of its members. */
#define ENTRY_SIZE (4 << 20)
#define GROUP_LIMIT 65536

bool roles_check(const struct access_options *options, GError **error)
{
    for (char **lead = options->leads; lead && *lead; lead++) {
        const char *group = strchr(*lead, '=');
        bool every = g_str_has_prefix(*lead, "*="), sound = group && group != *lead && group[1];
        const char *star = strchr(*lead + every, '*');
        sound &= !strstr(*lead, " =") && !strstr(*lead, "= ");
        if (!sound || (every ? !star || strchr(star + 1, '*') : star != NULL))
            return fail_as(
                error, ERROR_USAGE,
                "--account-lead \"%s\": write ACCOUNT=GROUP without spaces, or for every "
                "account *=GROUP with one * in the group's name",
                *lead);
    }
    return true;
}

char *roles_user_name(uid_t uid)
{
    g_autoptr(GString) buffer = g_string_sized_new(ENTRY_SIZE);
    struct passwd entry, *found = NULL;
    getpwuid_r(uid, &entry, buffer->str, ENTRY_SIZE, &found);
    return found ? text_clean(found->pw_name, WIRE_TEXT_LIMIT) : g_strdup_printf("%u", uid);
}

bool roles_find_uid(const char *user, double *uid, GError **error)
{
    g_autoptr(GString) buffer = g_string_sized_new(ENTRY_SIZE);
    struct passwd entry, *found = NULL;
    int cause = getpwnam_r(user, &entry, buffer->str, ENTRY_SIZE, &found);
    *uid = found ? found->pw_uid : UNKNOWN;
    /* A source that nsswitch.conf names and that is not set up says ENOENT or ESRCH. */
    return cause == 0 || cause == ENOENT || cause == ESRCH ||
           fail_with(error, "cannot look up the user %s: %s", user, g_strerror(cause));
}

bool roles_check_holder(struct secret *secret, GError **error)
{
    /* A service's token that sees all jobs stays valid if an account of its name is created later,
     * since it can gain nothing from that. */
    if (!known(secret->uid) && secret->sees_all)
        return true;
    double uid;
    if (!roles_find_uid(secret->user, &uid, error))
        return false;
    if (secret->uid == SECRET_UNBOUND)
        secret->uid = uid;
    /* MUNGE can vouch for a uid that has no name here; the user's name is then that number. */
    bool same =
        known(secret->uid) ? secret->uid == known_or(uid, parse_count(secret->user)) : !known(uid);
    return same || fail_as(error, ERROR_NOT_FOUND, "the user %s is gone, or is now somebody else",
                           secret->user);
}

static GPtrArray *groups_of(const struct passwd *user)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) buffer = g_string_sized_new(ENTRY_SIZE);
    g_autoptr(GArray) room = g_array_sized_new(FALSE, FALSE, sizeof(gid_t), GROUP_LIMIT);
    gid_t *ids = (gid_t *)room->data;
    int count = GROUP_LIMIT;
    getgrouplist(user->pw_name, user->pw_gid, ids, &count);
    for (int i = 0; i < MIN(count, GROUP_LIMIT); i++) {
        struct group entry, *found = NULL;
        getgrgid_r(ids[i], &entry, buffer->str, ENTRY_SIZE, &found);
        if (found)
            g_ptr_array_add(names, g_strdup(found->gr_name));
    }
    return names;
}

/* The account that the rule gives this group, as a new string; or NULL. */
static char *account_led(const char *rule, const char *group)
{
    const char *pattern = strchr(rule, '=') + 1, *star = strchr(pattern, '*');
    if (!star)
        return strcmp(pattern, group) == 0 ? g_strndup(rule, pattern - 1 - rule) : NULL;
    size_t before = star - pattern, after = strlen(star + 1), length = strlen(group);
    if (length <= before + after || strncmp(group, pattern, before) != 0 ||
        !g_str_has_suffix(group, star + 1))
        return NULL;
    return g_strndup(group + before, length - before - after);
}

static bool is_admin(const struct access_options *options, const char *name)
{
    return options->admins && g_strv_contains((const char **)options->admins, name);
}

void roles_apply(const struct access_options *options, struct scope *scope)
{
    g_autoptr(GString) buffer = g_string_sized_new(ENTRY_SIZE);
    struct passwd entry, *user = NULL;
    getpwnam_r(scope->user, &entry, buffer->str, ENTRY_SIZE, &user);
    /* The hub's own user could as well read the database. */
    scope->all |= (*scope->user != '@' && is_admin(options, scope->user)) || scope->uid == 0 ||
                  scope->uid == geteuid();
    if (scope->all || !user || user->pw_uid != scope->uid || !(options->admins || options->leads))
        return;
    g_autoptr(GPtrArray) groups = groups_of(user);
    GPtrArray *accounts = g_ptr_array_new();
    for (unsigned i = 0; i < groups->len; i++) {
        g_autofree char *as_admin = g_strconcat("@", groups->pdata[i], NULL);
        scope->all |= is_admin(options, as_admin);
        for (char **rule = options->leads; rule && *rule; rule++) {
            char *account = account_led(*rule, groups->pdata[i]);
            if (account)
                g_ptr_array_add(accounts, account);
        }
    }
    g_ptr_array_add(accounts, NULL);
    scope->accounts = (GStrv)g_ptr_array_free(accounts, FALSE);
}
