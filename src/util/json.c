#include "util/json.h"

#include "util/number.h"

#define EXACT_INTEGERS 0x1p53

json_t *json_measure(double value)
{
    if (!known(value))
        return json_null();
    if (fabs(value) >= EXACT_INTEGERS)
        return json_real(value);
    double rounded = value == floor(value) ? value : round(value * 1e6) / 1e6;
    return rounded == floor(rounded) ? json_integer((json_int_t)rounded) : json_real(rounded);
}

json_t *json_text(const char *text)
{
    return (text && *text ? json_string(text) : NULL) ?: json_null();
}

double json_get_measure(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : UNKNOWN;
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int append_piece(const char *piece, size_t length, void *out)
{
    g_string_append_len(out, piece, (gssize)length);
    return 0;
}

void json_append(GString *out, json_t *value, size_t flags)
{
    json_dump_callback(value, append_piece, out, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}
