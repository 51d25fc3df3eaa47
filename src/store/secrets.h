/* Stores API tokens, login links and browser sessions. Only a secret's hash is kept. */
#pragma once

#include "store/store.h"

#define SECRET_TOKEN "token"
#define SECRET_LINK "link"
#define SECRET_SESSION "session"

/* In place of a uid, in a secret that database version 1 stored with only its user's name. */
#define SECRET_UNBOUND (-1)

typedef struct secret {
    char *grant; /* a token's public id, which the links and sessions made with it share */
    char *user, *label;
    bool sees_all;
    double created, expires; /* expires may be unknown */
    double uid;              /* the user's at creation; unknown if no account had that name */
} secret_t;
void secret_clear(struct secret *secret);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(secret_t, secret_clear)

/* 256 random bits in hexadecimal, as a new string; NULL if the system gives none. */
char *secret_draw(void);

/* Stores a new secret, and returns its text. One with no grant gets its own. */
char *secrets_add(store_t *store, const char *kind, struct secret *secret);

/* False if there is none of that kind, or it has expired. */
bool secrets_find(store_t *store, const char *kind, const char *text, struct secret *secret);

/* The same, but also deletes the secret, so that it works only once. */
bool secrets_take(store_t *store, const char *kind, const char *text, struct secret *secret);

/* How many of this kind the user has that have not expired. */
double secrets_count(store_t *store, const char *kind, const char *user);

/* Deletes all but the user's newest secrets of this kind. */
void secrets_keep_newest(store_t *store, const char *kind, const char *user, unsigned count);

/* When the token of this grant expires. Unknown if it never does, or the grant is no token's. */
double secrets_token_end(store_t *store, const char *grant);

/* Removes a token with all that was made with it. False if there was none. */
bool secrets_revoke(store_t *store, const char *grant);

/* Gives each secret that is SECRET_UNBOUND the uid that find sets for its user. One for which find
 * fails stays as it is. */
void secrets_bind(store_t *store, bool (*find)(const char *user, double *uid, GError **error));

void secrets_each_token(store_t *store, void (*visit)(const struct secret *secret, void *data),
                        void *data);
