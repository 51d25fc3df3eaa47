/* Packs summaries into bytes and unpacks them, with one function for both ways. Unlike evidence, a
 * summary can be made again. So it has no format that must last: one that another release has
 * packed, or that is damaged, counts as missing. */
#pragma once

#include "format/wire/wire.h"
#include "store/sql/sql.h"

struct pack {
    GString *out; /* NULL while unpacking */
    struct wire_reader in;
    bool failed;
};

/* What is unpacked into must be new. */
typedef void pack_function(struct pack *pack, void *value);
GString *pack_write(pack_function *function, const void *value);
bool pack_read(struct sql_value bytes, pack_function *function, void *value);

/* Differs between builds whose summaries may differ, and is never 0: see pack_stamp.cmake. */
extern const uint32_t pack_stamp;

void pack_integer(struct pack *pack, uint64_t *value);
void pack_count(struct pack *pack, unsigned *value);
void pack_flag(struct pack *pack, bool *value);
void pack_numbers(struct pack *pack, double *values, size_t count);
void pack_text(struct pack *pack, char **text);
/* The length of an array, whose elements the caller then packs. */
void pack_length(struct pack *pack, GArray *array);
