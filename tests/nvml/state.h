/* A stand-in for libnvidia-ml.so.1. Every call reads the JSON file that FAKE_NVML_STATE names,
 * which tests/support/gpus.py writes. It shares no declaration with src/, so that a wrong layout
 * there is not repeated here. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    SUCCESS = 0,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
    TIMEOUT = 10,
    GPU_IS_LOST = 15,
    VERSION_MISMATCH = 25,
};

#define CARD_LIMIT 128
#define SLOT_LIMIT 7
#define NO_INSTANCE 0xFFFFFFFFU

struct device {
    unsigned card;
    int slot; /* of a MIG device; -1 for the card */
};
struct device *device_at(unsigned card, int slot);

struct call {
    int code; /* not SUCCESS if the call is to fail */
    json_t *state, *card;
    json_t *self; /* the card or the MIG device */
};

/* Hangs or dies here if the state says so. The device may be NULL. */
struct call call_begin(const char *name, const struct device *device);
void call_end(struct call *call);

#define BEGIN_AS(name, device)                                                                     \
    __attribute__((cleanup(call_end))) struct call call = call_begin(name, device);                \
    if (call.code != SUCCESS)                                                                      \
    return call.code
#define BEGIN(device) BEGIN_AS(__func__, device)

static inline bool has(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value) && !json_is_false(value);
}

static inline double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}
