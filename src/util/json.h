/* Helpers for jansson, in which an unknown value is null. */
#pragma once

#include <glib.h>
#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* An integer if the value is whole; rounded to six decimals otherwise. */
json_t *json_measure(double value);

/* null for NULL and for "". */
json_t *json_text(const char *text);

/* Steals the reference to the value. Keys are our own constants, and need no UTF-8 check. */
#define json_put json_object_set_new_nocheck

/* An object's number, or UNKNOWN. */
double json_get_measure(const json_t *object, const char *key);

/* An object's string, or NULL. */
const char *json_get_text(const json_t *object, const char *key);

/* Appends value, and drops the reference to it. */
void json_append(GString *out, json_t *value, size_t flags);
