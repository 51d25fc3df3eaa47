#include "model/record/spread.h"

#include <string.h>

#include "util/foreach.h"
#include "util/number.h"

#define BIN(bins, i) (&g_array_index(bins, struct spread_bin, i))

void spread_clear(struct spread *spread)
{
    g_clear_pointer(&spread->bins, g_array_unref);
    spread->dropped = 0;
}

static GArray *bins_new(unsigned room)
{
    return g_array_sized_new(FALSE, FALSE, sizeof(struct spread_bin), room);
}

/* The least value in the bin with this key. */
static double value_of(const struct spread *spread, uint64_t key)
{
    uint64_t bits = key << spread->dropped;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The bin must not come before the last of the length that are there. Returns the new length. */
static unsigned append(struct spread_bin *bins, unsigned length, struct spread_bin bin)
{
    if (length && bins[length - 1].key == bin.key) {
        bins[length - 1].count += bin.count;
        return length;
    }
    bins[length] = bin;
    return length + 1;
}

static void fit(struct spread *spread)
{
    for (GArray *bins = spread->bins; bins && bins->len > SPREAD_BINS;) {
        unsigned length = 0;
        ELEMENTS_FOREACH (const struct spread_bin, bin, bins)
            length = append(BIN(bins, 0), length, (struct spread_bin){ bin->key >> 1, bin->count });
        g_array_set_size(bins, length);
        spread->dropped++;
    }
}

void spread_add(struct spread *spread, double value)
{
    if (!known(value) || value < 0)
        return;
    /* The bits of doubles that have no sign sort as their values do. */
    struct spread_bin bin = { 0, 1 };
    memcpy(&bin.key, &(double){ fabs(value) }, sizeof bin.key);
    bin.key >>= spread->dropped;
    GArray *bins = spread->bins = spread->bins ?: bins_new(0);
    unsigned low = 0;
    for (unsigned high = bins->len; low < high;) {
        unsigned middle = (low + high) / 2;
        if (BIN(bins, middle)->key < bin.key)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < bins->len && BIN(bins, low)->key == bin.key)
        BIN(bins, low)->count++;
    else
        g_array_insert_val(bins, low, bin);
    fit(spread);
}

/* The bin at this place with more bits dropped. Past the last one, its key is above all others. */
static struct spread_bin coarser(const struct spread *spread, unsigned place, uint64_t dropped)
{
    if (!spread->bins || place == spread->bins->len)
        return (struct spread_bin){ UINT64_MAX, 0 };
    const struct spread_bin *bin = BIN(spread->bins, place);
    return (struct spread_bin){ bin->key >> (dropped - spread->dropped), bin->count };
}

void spread_join(struct spread *into, const struct spread *from)
{
    if (!from->bins)
        return;
    uint64_t dropped = MAX(into->dropped, from->dropped);
    unsigned both = (into->bins ? into->bins->len : 0) + from->bins->len, length = 0;
    GArray *bins = g_array_set_size(bins_new(both), both);
    for (unsigned a = 0, b = 0; a + b < both;) {
        struct spread_bin one = coarser(into, a, dropped), other = coarser(from, b, dropped);
        length = append(BIN(bins, 0), length, one.key < other.key ? one : other);
        ++*(one.key < other.key ? &a : &b);
    }
    spread_clear(into);
    *into = (struct spread){ dropped, g_array_set_size(bins, length) };
    fit(into);
}

uint64_t spread_count(const struct spread *spread)
{
    uint64_t count = 0;
    for (unsigned i = 0; spread->bins && i < spread->bins->len; i++)
        count += BIN(spread->bins, i)->count;
    return count;
}

/* The values of a bin count as spread evenly over it. */
static double value_in(const struct spread *spread, const struct spread_bin *bin, uint64_t rank)
{
    double low = value_of(spread, bin->key);
    if (!spread->dropped)
        return low;
    return low + (value_of(spread, bin->key + 1) - low) * (double)rank / (double)bin->count;
}

static double value_at(const struct spread *spread, uint64_t rank)
{
    const struct spread_bin *bin = BIN(spread->bins, 0);
    for (; rank >= bin->count; bin++)
        rank -= bin->count;
    return value_in(spread, bin, rank);
}

double spread_median(const struct spread *spread)
{
    uint64_t count = spread_count(spread);
    return count ? (value_at(spread, (count - 1) / 2) + value_at(spread, count / 2)) / 2 : UNKNOWN;
}

static unsigned bar_of(double value, double least, double most, unsigned count)
{
    return (unsigned)fmin(fmax(floor((value - least) / ((most - least) / count)), 0), count - 1);
}

void spread_histogram(const struct spread *spread, double least, double most, uint64_t *bars,
                      unsigned count)
{
    memset(bars, 0, count * sizeof *bars);
    for (unsigned i = 0; spread->bins && i < spread->bins->len; i++) {
        const struct spread_bin *bin = BIN(spread->bins, i);
        unsigned first = bar_of(value_in(spread, bin, 0), least, most, count);
        if (first == bar_of(value_in(spread, bin, bin->count - 1), least, most, count))
            bars[first] += bin->count;
        else
            for (uint64_t rank = 0; rank < bin->count; rank++)
                bars[bar_of(value_in(spread, bin, rank), least, most, count)]++;
    }
}
