/* A request to read, as its route's function sees it on a worker. */
#pragma once

#include "hub/hub.h"
#include "store/search.h"
#include "util/json.h"

struct call {
    struct hub *hub;
    struct http_request *request; /* only its parameters may be read on the worker */
    const struct route *route;
    char *subject; /* what stands for the * in the route's path, decoded */
    struct scope scope;
    store_t *store;

    GString *body;
    const char *content_type; /* JSON unless the function sets it */
};

/* ERROR_USAGE is answered with 400, ERROR_NOT_FOUND with 404, and any other failure with 503. */
typedef bool call_function(struct call *call, GError **error);

/* NULL if it is absent or empty. */
const char *call_text(const struct call *call, const char *name);

/* These leave the value alone if the parameter is absent. */
bool call_count(const struct call *call, const char *name, double least, double most, double *value,
                GError **error);
bool call_choice(const struct call *call, const char *name, const char *const *choices,
                 unsigned *index, GError **error);

/* The filter with the scope and all of its parameters. Clear it whatever the result. */
bool call_filter(const struct call *call, struct job_filter *filter, GError **error);

/* Makes the object, to which it adds the site's time zone, the answer. Returns true. */
bool call_answer(struct call *call, json_t *object);

/* Answers a request with {"error": ...}. */
void reply_error(struct http_request *request, int status, const char *message);
void reply_failure(struct http_request *request, const GError *error);
