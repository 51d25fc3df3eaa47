#include "format/wire/wire.h"

#include <string.h>

#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#define VARINT_SIZE 10

enum form { FORM_VARINT, FORM_DOUBLE, FORM_BYTES };

static size_t write_varint(char *at, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        at[size++] = (char)(value | 0x80);
    at[size++] = (char)value;
    return size;
}

void wire_put_varint(GString *out, uint64_t value)
{
    size_t length = out->len;
    if (out->allocated_len <= length + VARINT_SIZE)
        g_string_set_size(out, length + VARINT_SIZE);
    out->len = length + write_varint(out->str + length, value);
    out->str[out->len] = '\0';
}

bool wire_get_varint(struct wire_reader *in, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool plausible(double value)
{
    return value >= 0 && value <= WIRE_LARGEST_NUMBER;
}

static void put_tag(GString *out, unsigned number, enum form form)
{
    wire_put_varint(out, number << 2 | form);
}

static void put_number(GString *out, unsigned number, double value)
{
    if (!plausible(value))
        return;
    uint64_t bits = (uint64_t)value;
    if ((double)bits == value) {
        put_tag(out, number, FORM_VARINT);
        wire_put_varint(out, bits);
        return;
    }
    put_tag(out, number, FORM_DOUBLE);
    memcpy(&bits, &value, sizeof bits);
    bits = GUINT64_TO_LE(bits);
    g_string_append_len(out, (const char *)&bits, sizeof bits);
}

static void put_text(GString *out, unsigned number, const char *text)
{
    if (!text || !*text)
        return;
    put_tag(out, number, FORM_BYTES);
    wire_put_varint(out, strlen(text));
    g_string_append(out, text);
}

/* Leaves one byte for the length, which is nearly always enough. Returns where the bytes start. */
static size_t open_bytes(GString *out, unsigned number)
{
    put_tag(out, number, FORM_BYTES);
    wire_put_varint(out, 0);
    return out->len;
}

static void close_bytes(GString *out, size_t start)
{
    char length[VARINT_SIZE];
    size_t size = write_varint(length, out->len - start);
    out->str[start - 1] = length[0];
    if (size > 1)
        g_string_insert_len(out, (gssize)start, length + 1, (gssize)size - 1);
}

static void put_struct(GString *out, unsigned number, const struct wire_layout *layout,
                       const void *value)
{
    size_t start = open_bytes(out, number);
    wire_encode(out, layout, value);
    close_bytes(out, start);
}

static void put_bytes(GString *out, unsigned number, GBytes *bytes)
{
    if (!bytes)
        return;
    put_tag(out, number, FORM_BYTES);
    wire_put_varint(out, g_bytes_get_size(bytes));
    g_string_append_len(out, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
}

static void put_field(GString *out, unsigned number, const struct wire_field *field,
                      const void *place)
{
    switch (field->type) {
    case WIRE_TEXT:
        put_text(out, number, *(char *const *)place);
        break;
    case WIRE_CHARS:
        put_text(out, number, place);
        break;
    case WIRE_BYTES:
        put_bytes(out, number, *(GBytes *const *)place);
        break;
    case WIRE_UNSIGNED:
        if (*(const uint64_t *)place) {
            put_tag(out, number, FORM_VARINT);
            wire_put_varint(out, *(const uint64_t *)place);
        }
        break;
    case WIRE_NUMBER:
        put_number(out, number, *(const double *)place);
        break;
    case WIRE_NUMBERS: {
        size_t start = open_bytes(out, number);
        for (unsigned i = 0; i < field->size / sizeof(double); i++)
            put_number(out, i, ((const double *)place)[i]);
        close_bytes(out, start);
        break;
    }
    case WIRE_STRUCT:
        put_struct(out, number, field->of, place);
        break;
    case WIRE_ARRAY: {
        GArray *array = *(GArray *const *)place;
        size_t size = array->len ? g_array_get_element_size(array) : 0;
        for (unsigned i = 0; i < MIN(array->len, field->limit); i++)
            put_struct(out, number, field->of, array->data + i * size);
        break;
    }
    case WIRE_POINTERS: {
        const GPtrArray *array = *(GPtrArray *const *)place;
        for (unsigned i = 0; i < array->len; i++)
            put_struct(out, number, field->of, array->pdata[i]);
    }
    }
}

void wire_encode(GString *out, const struct wire_layout *layout, const void *value)
{
    for (unsigned number = 0; number < layout->count; number++) {
        const struct wire_field *field = &layout->fields[number];
        put_field(out, number, field, (const char *)value + field->offset);
    }
}

/* One field as it was read. */
struct item {
    uint64_t number, integer;
    enum form form;
    struct wire_reader bytes;
};

struct decoding {
    unsigned items;
    const char *problem;
};

static bool next_item(struct wire_reader *in, struct item *item)
{
    uint64_t tag;
    if (!wire_get_varint(in, &tag) || (tag & 3) > FORM_BYTES)
        return false;
    item->number = tag >> 2;
    item->form = tag & 3;
    item->integer = sizeof(double);
    if (item->form != FORM_DOUBLE && !wire_get_varint(in, &item->integer))
        return false;
    uint64_t size = item->form == FORM_VARINT ? 0 : item->integer;
    if (size > (uint64_t)(in->end - in->at))
        return false;
    item->bytes = (struct wire_reader){ in->at, in->at + size };
    in->at += size;
    return true;
}

static bool get_number(const struct item *item, double *place)
{
    double value = (double)item->integer;
    if (item->form == FORM_DOUBLE) {
        uint64_t bits;
        memcpy(&bits, item->bytes.at, sizeof bits);
        bits = GUINT64_FROM_LE(bits);
        memcpy(&value, &bits, sizeof value);
    }
    *place = plausible(value) ? value : UNKNOWN;
    return item->form != FORM_BYTES;
}

static bool get_numbers(struct wire_reader in, double *values, size_t count)
{
    struct item item;
    while (in.at < in.end)
        if (!next_item(&in, &item) ||
            (item.number < count && !get_number(&item, &values[item.number])))
            return false;
    return true;
}

static bool is_plain(struct wire_reader bytes, size_t limit)
{
    if ((size_t)(bytes.end - bytes.at) > limit)
        return false;
    for (; bytes.at < bytes.end; bytes.at++)
        if (*bytes.at < ' ' || *bytes.at > '~')
            return false;
    return true;
}

static char *get_text(struct wire_reader bytes, size_t limit)
{
    char *raw = g_strndup((const char *)bytes.at, (size_t)(bytes.end - bytes.at));
    if (is_plain(bytes, limit))
        return raw;
    char *clean = text_clean(raw, limit);
    g_free(raw);
    return clean;
}

static void get_chars(struct wire_reader bytes, char *place, size_t size)
{
    if (is_plain(bytes, size - 1)) {
        *(char *)mempcpy(place, bytes.at, (size_t)(bytes.end - bytes.at)) = '\0';
        return;
    }
    g_autofree char *text = get_text(bytes, size - 1);
    g_strlcpy(place, text, size);
}

/* Adds an item with nothing known to a list, and returns it. */
static void *add_item(struct decoding *decoding, const struct wire_field *field, void *place)
{
    unsigned length =
        field->type == WIRE_ARRAY ? (*(GArray **)place)->len : (*(GPtrArray **)place)->len;
    if (length >= field->limit || ++decoding->items > WIRE_ITEM_LIMIT) {
        decoding->problem = "a list is longer than its limit";
        return NULL;
    }
    if (field->type == WIRE_POINTERS) {
        void *created = field->of->create();
        g_ptr_array_add(*(GPtrArray **)place, created);
        return created;
    }
    GArray *array = g_array_set_size(*(GArray **)place, length + 1);
    size_t size = g_array_get_element_size(array);
    char *added = memset(array->data + length * size, 0, size);
    for (unsigned i = 0; i < field->of->count; i++) {
        const struct wire_field *own = &field->of->fields[i];
        if (own->type == WIRE_NUMBER || own->type == WIRE_NUMBERS)
            set_unknown((double *)(added + own->offset), own->size / sizeof(double));
    }
    return added;
}

static bool get_struct(struct decoding *decoding, struct wire_reader in,
                       const struct wire_layout *layout, void *value);

static bool get_field(struct decoding *decoding, const struct item *item,
                      const struct wire_field *field, void *place)
{
    if (field->type == WIRE_NUMBER)
        return get_number(item, place);
    if (item->form != (field->type == WIRE_UNSIGNED ? FORM_VARINT : FORM_BYTES))
        return false;
    switch (field->type) {
    case WIRE_UNSIGNED:
        *(uint64_t *)place = item->integer;
        return true;
    case WIRE_TEXT:
        g_free(*(char **)place);
        *(char **)place = get_text(item->bytes, field->limit ?: WIRE_TEXT_LIMIT);
        /* An empty text is not written, so it would come back from the store as none. */
        if (!**(char **)place)
            g_clear_pointer((char **)place, g_free);
        return true;
    case WIRE_CHARS:
        get_chars(item->bytes, place, field->size);
        return true;
    case WIRE_BYTES:
        g_bytes_unref(*(GBytes **)place);
        *(GBytes **)place = g_bytes_new(item->bytes.at, item->integer);
        return true;
    case WIRE_NUMBERS:
        return get_numbers(item->bytes, place, field->size / sizeof(double));
    case WIRE_STRUCT:
        return get_struct(decoding, item->bytes, field->of, place);
    default:
        place = add_item(decoding, field, place);
        return place && get_struct(decoding, item->bytes, field->of, place);
    }
}

static bool get_struct(struct decoding *decoding, struct wire_reader in,
                       const struct wire_layout *layout, void *value)
{
    struct item item;
    while (in.at < in.end) {
        if (!next_item(&in, &item))
            return false;
        if (item.number >= layout->count)
            continue;
        const struct wire_field *field = &layout->fields[item.number];
        if (!get_field(decoding, &item, field, (char *)value + field->offset))
            return false;
    }
    return true;
}

bool wire_decode(const void *bytes, size_t size, const struct wire_layout *layout, void *value,
                 GError **error)
{
    struct decoding decoding = { .problem = "a field is cut off or has the wrong form" };
    if (size == 0)
        return true;
    struct wire_reader in = { bytes, (const uint8_t *)bytes + size };
    return get_struct(&decoding, in, layout, value) ||
           fail_as(error, ERROR_USAGE, "%s", decoding.problem);
}
