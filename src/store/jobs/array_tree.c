#include "store/jobs/array_tree.h"

#include "store/jobs/load.h"
#include "util/clock.h"
#include "util/foreach.h"
#include "util/number.h"

#define FAN_OUT 32
#define ROOT_LEVEL 3
/* Leaf 0 has the runs with no index. The last has all indexes that no scheduler gives. */
#define LAST_LEAF ((int64_t)1 << 32)
/* The figures of running elements may be this old, beyond the age of their rows. */
#define RUNNING_SECONDS 15

#define OF_BLOCK " WHERE tree = $1 AND level = $2 AND block = $3"

struct block {
    int level;
    int64_t number;
};
static const struct block root = { ROOT_LEVEL, 0 };

#define PLACE(tree, block)                                                                         \
    sql_integer((tree)->id), sql_integer((block).level), sql_integer((block).number)

static struct block leaf_of(double index)
{
    return (struct block){ 0, known(index) ? (int64_t)fmin(1 + floor(index / FAN_OUT), LAST_LEAF)
                                           : 0 };
}

static struct block parent_of(struct block block)
{
    return block.level + 1 == ROOT_LEVEL
               ? root
               : (struct block){ block.level + 1, block.number / FAN_OUT };
}

struct making {
    store_t *store;
    const struct array_tree *tree;
    bool keeps;      /* what is made is stored too */
    double deadline; /* past it, no leaf is made */
    pack_function *unpack;
};

static struct array_part *make_leaf(const struct making *making, int64_t number)
{
    const struct array_tree *tree = making->tree;
    if (clock_steady() > making->deadline)
        return NULL;
    double least = number ? (double)(number - 1) * FAN_OUT : UNKNOWN;
    double most = number == LAST_LEAF ? G_MAXDOUBLE : nextafter(least + FAN_OUT, 0);
    g_auto(elements_t) elements = elements_between(making->store, &tree->key, least, most);
    return array_part_of(making->store, &elements, &tree->key, &tree->span,
                         making->keeps ? jobs_load_if_sound : jobs_load);
}

static struct array_part *get_block(const struct making *making, struct block block);

// NOLINTNEXTLINE(misc-no-recursion): the tree has four levels
static struct array_part *join_children(const struct making *making, struct block block)
{
    int64_t first = block.number * FAN_OUT;
    g_autoptr(GArray) children = sql_integers(
        sql_query(making->store->db,
                  "SELECT block FROM array_blocks WHERE tree = $1 AND level = $2"
                  " AND block >= $3 AND block < $4 ORDER BY block",
                  sql_integer(making->tree->id), sql_integer(block.level - 1), sql_integer(first),
                  sql_integer(block.level == ROOT_LEVEL ? LAST_LEAF : first + FAN_OUT)));
    g_autoptr(array_part_t) all = array_part_new();
    ELEMENTS_FOREACH (const int64_t, number, children) {
        g_autoptr(array_part_t) child =
            get_block(making, (struct block){ block.level - 1, *number });
        if (!child)
            return NULL;
        array_part_join(all, child);
    }
    return g_steal_pointer(&all);
}

/* NULL if the deadline has passed. */
// NOLINTNEXTLINE(misc-no-recursion)
static struct array_part *make_block(const struct making *making, struct block block)
{
    struct array_part *part =
        block.level ? join_children(making, block) : make_leaf(making, block.number);
    if (!part || !making->keeps)
        return part;
    g_autoptr(GString) bytes = pack_write(array_part_pack, part);
    sql_run(making->store->db,
            "UPDATE array_blocks SET changes = 0, made = $4, summary = $5" OF_BLOCK,
            PLACE(making->tree, block), sql_real(making->store->now), sql_bytes(bytes));
    return part;
}

// NOLINTNEXTLINE(misc-no-recursion)
static struct array_part *get_block(const struct making *making, struct block block)
{
    g_autoptr(array_part_t) kept = array_part_new();
    sql_rows *rows = sql_query(making->store->db, "SELECT summary FROM array_blocks" OF_BLOCK,
                               PLACE(making->tree, block));
    bool found = sql_next(rows) && pack_read(sql_get_bytes(rows, 0), making->unpack, kept);
    sql_finish(rows);
    return found ? g_steal_pointer(&kept) : make_block(making, block);
}

struct array_part *array_tree_read(store_t *store, const struct array_tree *tree, bool spreads)
{
    pack_function *unpack = spreads ? array_part_pack : array_part_unpack_briefly;
    return get_block(&(struct making){ store, tree, false, INFINITY, unpack }, root);
}

void array_tree_mend(store_t *store, const struct array_tree *tree, double deadline)
{
    g_autoptr(array_part_t) all =
        get_block(&(struct making){ store, tree, true, deadline, array_part_pack }, root);
    if (all)
        sql_run(store->db, "UPDATE arrays SET stamp = $2 WHERE id = $1", sql_integer(tree->id),
                sql_integer(pack_stamp));
}

static void discard(store_t *store, const struct array_tree *tree, struct block block)
{
    sql_run(store->db,
            "INSERT INTO array_blocks AS b (tree, level, block, changes) VALUES ($1, $2, $3, 1)"
            " ON CONFLICT (tree, level, block)"
            " DO UPDATE SET changes = b.changes + 1, made = NULL, summary = NULL",
            PLACE(tree, block));
}

void array_tree_touch(store_t *store, const struct array_tree *tree, double index, bool runs_on)
{
    struct block leaf = leaf_of(index);
    sql_rows *rows =
        sql_query(store->db, "SELECT changes, made FROM array_blocks" OF_BLOCK, PLACE(tree, leaf));
    bool found = sql_next(rows);
    int64_t changes = found ? sql_get_integer(rows, 0) : 0;
    double made = found ? sql_get_real(rows, 1) : UNKNOWN;
    sql_finish(rows);
    if (runs_on && (changes || fabs(store->now - made) < RUNNING_SECONDS))
        return;
    discard(store, tree, leaf);
    /* Otherwise the blocks above it are discarded already. */
    if (!changes) {
        for (struct block block = leaf; block.level < ROOT_LEVEL;)
            discard(store, tree, block = parent_of(block));
        sql_run(store->db, "UPDATE arrays SET stamp = 0 WHERE id = $1", sql_integer(tree->id));
    }
    /* This costs one element for each change, and keeps up with a flood of them. */
    if (changes + 1 >= FAN_OUT && leaf.number)
        array_part_free(make_block(&(struct making){ store, tree, true, INFINITY, NULL }, leaf));
}

void array_tree_plant(store_t *store, const struct array_tree *tree,
                      const struct elements *elements)
{
    g_autoptr(GHashTable) planted =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    ELEMENTS_FOREACH (const struct element, run, elements->runs) {
        if (!array_span_has(&tree->span, run->start))
            continue;
        for (struct block block = leaf_of(run->index); block.level < ROOT_LEVEL;
             block = parent_of(block)) {
            int64_t place = block.number * ROOT_LEVEL + block.level;
            if (!g_hash_table_add(planted, g_memdup(&place, sizeof place)))
                break;
            discard(store, tree, block);
        }
    }
    discard(store, tree, root);
}

void array_tree_remove(store_t *store, int64_t id)
{
    sql_run(store->db, "DELETE FROM array_blocks WHERE tree = $1", sql_integer(id));
    sql_run(store->db, "DELETE FROM arrays WHERE id = $1", sql_integer(id));
}
