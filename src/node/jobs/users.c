#include "node/jobs/users.h"

#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "scheduler/description.h"
#include "util/clock.h"

#define FOUND_SECONDS 3600
#define MISSING_SECONDS 60
#define CACHE_LIMIT 20000

struct entry {
    char *name;
    double expires; /* infinite during a look-up */
};

struct users {
    struct workers *workers;
    root *root;
    void (*on_found)(void *);
    void *data;
    GHashTable *by_uid;
    unsigned pending;
};

struct lookup {
    struct users *users;
    root *root;
    unsigned uid;
    char *name;
};

char *user_name_now(const root *node, unsigned uid)
{
    struct passwd entry, *found = NULL;
    char texts[16384];
    if (node->live) {
        getpwuid_r(uid, &entry, texts, sizeof texts, &found);
        return found ? description_text(found->pw_name) : NULL;
    }
    int fd = root_open(node, "etc/passwd");
    FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (!file)
        return NULL;
    while (fgetpwent_r(file, &entry, texts, sizeof texts, &found) == 0 && found->pw_uid != uid)
        ;
    fclose(file);
    return found ? description_text(found->pw_name) : NULL;
}

static void lookup_run(void *data)
{
    struct lookup *lookup = data;
    lookup->name = user_name_now(lookup->root, lookup->uid);
}

static void lookup_done(void *data)
{
    struct lookup *lookup = data;
    struct users *users = lookup->users;
    struct entry *entry = g_hash_table_lookup(users->by_uid, GUINT_TO_POINTER(lookup->uid));
    entry->expires = clock_steady() + (lookup->name ? FOUND_SECONDS : MISSING_SECONDS);
    if (lookup->name) {
        g_free(entry->name);
        entry->name = g_steal_pointer(&lookup->name);
    }
    users->pending--;
    users->on_found(users->data);
}

static void lookup_free(void *data)
{
    struct lookup *lookup = data;
    root_unref(lookup->root);
    g_free(lookup->name);
    g_free(lookup);
}

static void entry_free(void *data)
{
    g_free(((struct entry *)data)->name);
    g_free(data);
}

struct users *users_new(struct workers *workers, root *node, void (*on_found)(void *data),
                        void *data)
{
    struct users *users = g_new(struct users, 1);
    *users = (struct users){ .workers = workers,
                             .root = node,
                             .on_found = on_found,
                             .data = data,
                             .by_uid = g_hash_table_new_full(NULL, NULL, NULL, entry_free) };
    return users;
}

void users_free(struct users *users)
{
    g_hash_table_unref(users->by_uid);
    g_free(users);
}

const char *users_name(struct users *users, unsigned uid)
{
    static const struct task_type type = { lookup_run, lookup_done, lookup_free };
    struct entry *entry = g_hash_table_lookup(users->by_uid, GUINT_TO_POINTER(uid));
    if (!entry) {
        if (g_hash_table_size(users->by_uid) >= CACHE_LIMIT && users->pending == 0)
            g_hash_table_remove_all(users->by_uid);
        entry = g_new0(struct entry, 1);
        g_hash_table_insert(users->by_uid, GUINT_TO_POINTER(uid), entry);
    }
    if (entry->expires <= clock_steady()) {
        entry->expires = G_MAXDOUBLE;
        struct lookup *lookup = g_new(struct lookup, 1);
        *lookup = (struct lookup){ .users = users, .root = root_ref(users->root), .uid = uid };
        users->pending++;
        workers_submit(users->workers, &type, lookup);
    }
    return entry->name;
}

bool users_busy(const struct users *users)
{
    return users->pending > 0;
}
