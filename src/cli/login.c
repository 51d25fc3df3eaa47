/* "jobgauge login": gets a one-time link from the hub that signs a browser in. */
#include "cli/commands.h"

#include "net/hub_client.h"
#include "util/log.h"
#include "util/program.h"
#include "util/text.h"
#include "util/units.h"

#define LINK_LIMIT 2000

bool command_login(const struct options *options, GError **error)
{
    g_autofree char *url = NULL;
    g_autoptr(json_t) reply = hub_act(options, "/api/v1/login", &url, error);
    if (!reply)
        return false;
    const char *base = json_get_text(reply, "base") ?: url, *user = json_get_text(reply, "user");
    g_autofree char *link = g_strconcat(base, g_str_has_suffix(base, "/") ? "" : "/",
                                        json_get_text(reply, "path"), NULL);
    g_autofree char *clean = text_clean(link, LINK_LIMIT);
    if (user)
        log_info("this link signs a browser in as %s, once, within %s", user,
                 units_duration(json_get_measure(reply, "seconds")).text);
    g_autoptr(GString) line = g_string_append_c(g_string_new(clean), '\n');
    return program_print(line, error);
}
