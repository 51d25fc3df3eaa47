/* The agent's HTTP routes. */
#pragma once

#include "net/http/server.h"
#include "node/sampler.h"

typedef struct routes routes;

/* Starts to listen. */
routes *routes_new(struct event_base *base, const struct options *options, sampler *source,
                   GError **error);
void routes_free(routes *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(routes, routes_free)

/* Registers a function that appends further series to /metrics. */
void routes_extend_metrics(routes *self, void (*write)(GString *out, void *data), void *data);

const char *routes_url(const routes *self);

/* Appends a fresh sample in --format, with the series of --compat: what --once prints. */
void routes_write_sample(sampler *source, GString *out);
