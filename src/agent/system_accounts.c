/* A low uid is not enough, since older sites have people at 500 and up in LDAP or NIS. So a system
 * account must also be in /etc/passwd, where packages put theirs. The files are read from this
 * machine and not from below --root, because this is where the caller runs. */
#include "agent/system_accounts.h"

#include <glib.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

#include "util/number.h"

#define PASSWD "/etc/passwd"
#define USUAL_UID_MIN 1000

/* These accounts are excluded because they act for others, as a proxy or in a user's script. */
static const char *const stand_ins[] = { "nobody", "www-data", "apache",  "http",    "wwwrun",
                                         "nginx",  "caddy",    "haproxy", "traefik", "squid",
                                         "proxy",  "lighttpd", NULL };

struct system_accounts {
    GHashTable *uids;
    struct stat read_from;
};

static double first_uid_of_people(void)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/etc/login.defs", &text, NULL, NULL))
        return USUAL_UID_MIN;
    return known_or(parse_keyed_count(text, "UID_MIN"), USUAL_UID_MIN);
}

static void read_accounts(struct system_accounts *self)
{
    g_hash_table_remove_all(self->uids);
    FILE *file = fopen(PASSWD, "re");
    if (!file)
        return;
    fstat(fileno(file), &self->read_from);
    double limit = first_uid_of_people();
    struct passwd entry, *found = NULL;
    char texts[16384];
    while (fgetpwent_r(file, &entry, texts, sizeof texts, &found) == 0)
        if (entry.pw_uid < limit && !g_strv_contains(stand_ins, entry.pw_name))
            g_hash_table_add(self->uids, GUINT_TO_POINTER(entry.pw_uid));
    fclose(file);
}

static bool is_stale(const struct system_accounts *self)
{
    const struct stat *then = &self->read_from;
    struct stat now;
    return stat(PASSWD, &now) != 0 || now.st_ino != then->st_ino || now.st_size != then->st_size ||
           now.st_ctim.tv_sec != then->st_ctim.tv_sec ||
           now.st_ctim.tv_nsec != then->st_ctim.tv_nsec;
}

struct system_accounts *system_accounts_new(void)
{
    struct system_accounts *self = g_new0(struct system_accounts, 1);
    self->uids = g_hash_table_new(NULL, NULL);
    return self;
}

void system_accounts_free(struct system_accounts *self)
{
    g_hash_table_unref(self->uids);
    g_free(self);
}

bool system_accounts_include(struct system_accounts *self, uid_t uid)
{
    if (is_stale(self))
        read_accounts(self);
    return g_hash_table_contains(self->uids, GUINT_TO_POINTER(uid));
}
