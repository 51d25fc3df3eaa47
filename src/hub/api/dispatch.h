/* Passes an API call to a reader, which identifies the caller and runs a route that reads; then to
 * the writer for a route that writes; and back to the loop for the answer. */
#pragma once

#include "hub/api/call.h"

/* encoded is what the route's * stands for, or NULL. */
void dispatch_call(struct hub *hub, struct http_request *request, const struct route *route,
                   const char *encoded);
