#include "hub/shares.h"

#include <stdint.h>

#define CALLERS_IN_ORIGIN 4

/* An origin, or one of its callers, for as long as it has tickets. */
struct party {
    char *key;
    unsigned tickets, places;
    uint64_t turn; /* when it came, or last got a place */
};

struct shares {
    unsigned free, limit;
    uint64_t turns;
    GHashTable *parties;
    GQueue waiting;
};

struct shares *shares_new(unsigned places, unsigned limit)
{
    struct shares *shares = g_new(struct shares, 1);
    *shares = (struct shares){ .free = places,
                               .limit = limit,
                               .parties =
                                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) };
    return shares;
}

void shares_free(struct shares *shares)
{
    g_hash_table_unref(shares->parties);
    g_free(shares);
}

static struct party *party_ref(struct shares *shares, const char *key)
{
    struct party *party = g_hash_table_lookup(shares->parties, key);
    if (!party) {
        party = g_new(struct party, 1);
        *party = (struct party){ .key = g_strdup(key), .turn = ++shares->turns };
        g_hash_table_insert(shares->parties, party->key, party);
    }
    party->tickets++;
    return party;
}

static void party_unref(struct shares *shares, struct party *party)
{
    if (--party->tickets == 0)
        g_hash_table_remove(shares->parties, party->key);
}

bool shares_join(struct shares *shares, struct ticket *ticket, struct caller caller)
{
    g_autofree char *key = g_strconcat(caller.origin, "\n", caller.name, NULL);
    *ticket = (struct ticket){ .link.data = ticket,
                               .origin = party_ref(shares, caller.origin),
                               .caller = party_ref(shares, key) };
    g_queue_push_tail_link(&shares->waiting, &ticket->link);
    if (ticket->caller->tickets <= shares->limit &&
        ticket->origin->tickets <= (uint64_t)CALLERS_IN_ORIGIN * shares->limit)
        return true;
    shares_leave(shares, ticket);
    return false;
}

static bool may_start(const struct shares *shares, const struct ticket *ticket)
{
    return ticket->caller->places < shares->free &&
           (ticket->origin->places == 0 || shares->free > 1);
}

static bool goes_before(const struct ticket *ticket, const struct ticket *rival)
{
    bool same_origin = ticket->origin == rival->origin;
    const struct party *one = same_origin ? ticket->caller : ticket->origin;
    const struct party *other = same_origin ? rival->caller : rival->origin;
    return one->places != other->places ? one->places < other->places : one->turn < other->turn;
}

void *shares_next(struct shares *shares)
{
    struct ticket *next = NULL;
    for (const GList *at = shares->waiting.head; at && shares->free; at = at->next)
        if (may_start(shares, at->data) && (!next || goes_before(at->data, next)))
            next = at->data;
    if (!next)
        return NULL;
    g_queue_unlink(&shares->waiting, &next->link);
    next->has_place = true;
    next->origin->places++;
    next->caller->places++;
    next->origin->turn = next->caller->turn = ++shares->turns;
    shares->free--;
    return next;
}

void shares_put_back(struct shares *shares, struct ticket *ticket)
{
    ticket->has_place = false;
    ticket->origin->places--;
    ticket->caller->places--;
    shares->free++;
    g_queue_push_head_link(&shares->waiting, &ticket->link);
}

void shares_leave(struct shares *shares, struct ticket *ticket)
{
    if (ticket->has_place)
        shares_put_back(shares, ticket);
    g_queue_unlink(&shares->waiting, &ticket->link);
    party_unref(shares, ticket->origin);
    party_unref(shares, ticket->caller);
}

GList *shares_waiting(const struct shares *shares)
{
    return shares->waiting.head;
}
