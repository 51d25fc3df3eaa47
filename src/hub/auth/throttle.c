#include "hub/auth/throttle.h"

#include <glib.h>

#include "util/clock.h"

#define ENTRY_LIMIT 100000

/* The two tables rotate every half of THROTTLE_SECONDS, so old counts expire without a sweep. */
struct throttle {
    GMutex lock;
    GHashTable *current, *previous;
    double rotates_at;
};

struct throttle *throttle_new(void)
{
    struct throttle *throttle = g_new0(struct throttle, 1);
    g_mutex_init(&throttle->lock);
    throttle->current = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    throttle->previous = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return throttle;
}

void throttle_free(struct throttle *throttle)
{
    g_hash_table_unref(throttle->current);
    g_hash_table_unref(throttle->previous);
    g_mutex_clear(&throttle->lock);
    g_free(throttle);
}

static void rotate(struct throttle *throttle, double now)
{
    GHashTable *emptied = throttle->previous;
    g_hash_table_remove_all(emptied);
    if (now > throttle->rotates_at + THROTTLE_SECONDS / 2.0)
        g_hash_table_remove_all(throttle->current);
    throttle->previous = throttle->current;
    throttle->current = emptied;
    throttle->rotates_at = now + THROTTLE_SECONDS / 2.0;
}

unsigned throttle_count(struct throttle *throttle, const char *what, const char *whom,
                        unsigned more)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&throttle->lock);
    g_autofree char *key = g_strjoin(" ", what, whom, NULL);
    double now = clock_steady();
    if (now >= throttle->rotates_at || g_hash_table_size(throttle->current) >= ENTRY_LIMIT)
        rotate(throttle, now);
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(throttle->current, key)) + more;
    if (more)
        g_hash_table_replace(throttle->current, g_strdup(key), GUINT_TO_POINTER(count));
    return count + GPOINTER_TO_UINT(g_hash_table_lookup(throttle->previous, key));
}
