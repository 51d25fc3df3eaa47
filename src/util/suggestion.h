/* Finds the known name that a mistyped one most likely meant. */
#pragma once

/* Set typed, leave the rest zero, and offer each known name. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL if none is near */
    unsigned distance;
};

void suggestion_offer(struct suggestion *self, const char *name);

/* A new text such as " (did you mean --interval?)" for the prefix "--", or an empty one. */
char *suggestion_text(const struct suggestion *self, const char *prefix);
