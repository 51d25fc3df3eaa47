/* Encodes structs as bytes and decodes them, using tables that describe their fields.
 *
 * A struct is a list of fields. Each starts with a varint of its number times 4 plus its form:
 * 0, a varint follows; 1, a little-endian double; 2, a varint length and that many bytes. An array
 * of measurements is a struct whose field numbers are the indices, or the numbers that the
 * catalogue gives its metrics. Whatever is unknown or empty is
 * left out, and a reader skips the numbers that it does not know. So fields can be added without a
 * new version, but a number never changes its meaning. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "model/item.h"

/* The most list items that one decoding may create, which bounds its memory. */
#define WIRE_ITEM_LIMIT 400000
#define WIRE_TEXT_LIMIT 256
#define WIRE_LARGEST_NUMBER 1e18

enum wire_type {
    WIRE_TEXT,     /* char *; limit, or else WIRE_TEXT_LIMIT, caps its length */
    WIRE_CHARS,    /* char[size] */
    WIRE_UNSIGNED, /* uint64_t */
    WIRE_NUMBER,   /* double; what is negative or absurd counts as unknown */
    WIRE_NUMBERS,  /* double[] */
    WIRE_METRICS,  /* double[], for the metrics of job_scope */
    WIRE_ITEMS,    /* struct items */
    WIRE_STRUCT,
    WIRE_ARRAY,    /* GArray of at most limit structs, which hold no pointers */
    WIRE_POINTERS, /* GPtrArray of at most limit structs */
    WIRE_BYTES,    /* GBytes *, or NULL */
};

struct wire_field {
    enum wire_type type;
    size_t offset, size;
    const struct wire_layout *of;
    unsigned limit;
};

struct wire_layout {
    const struct wire_field *fields; /* a field's number is its index */
    unsigned count;
    void *(*create)(void); /* for WIRE_POINTERS */
};

#define WIRE_FIELD(owner, member, kind)                                                            \
    .type = WIRE_##kind, .offset = offsetof(struct owner, member),                                 \
    .size = sizeof(__typeof__(((struct owner *)NULL)->member))

void wire_encode(GString *out, const struct wire_layout *layout, const void *value);

/* Fills a struct that has nothing known. Its texts come out clean. */
bool wire_decode(const void *bytes, size_t size, const struct wire_layout *layout, void *value,
                 GError **error);

struct wire_reader {
    const uint8_t *at, *end;
};

void wire_put_varint(GString *out, uint64_t value);
bool wire_get_varint(struct wire_reader *in, uint64_t *value);

/* Signed numbers near zero as small unsigned ones. */
static inline uint64_t wire_zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t wire_unzigzag(uint64_t value)
{
    return (int64_t)((value >> 1) ^ -(value & 1));
}
