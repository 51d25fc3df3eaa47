/* Delivers an alert to a target: a webhook or a command. */
#pragma once

#include "settings/options.h"

/* The longest that a delivery takes. */
#define DELIVERY_SECONDS 15

struct target {
    const char *name;
    size_t
        setting; /* the offset of its text in struct alert_options, which is NULL if it is unused */
    /* Blocks. body is the alert's JSON. */
    bool (*deliver)(const char *setting, const char *body, GError **error);
};

enum { TARGET_COUNT = 2 };
extern const struct target targets[TARGET_COUNT];

/* NULL if the target is not in use. */
static inline const char *target_setting(const struct target *target,
                                         const struct alert_options *options)
{
    const char *text = G_STRUCT_MEMBER(char *, options, target->setting);
    return text && *text ? text : NULL;
}
