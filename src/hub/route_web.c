#include "hub/routes.h"

void route_web(struct hub *hub G_GNUC_UNUSED, struct http_request *request)
{
    http_reply_text(request, 200, "jobgauge hub: see /api/v1/openapi.json");
}
