/* "jobgauge fabric --hub": prints every node's rails, from their last samples at the hub. */
#include "cli/fabric/fabric.h"

#include <stdio.h>

#include "cli/cluster.h"
#include "util/clock.h"
#include "util/period.h"
#include "util/program.h"
#include "util/text.h"
#include "util/units.h"

#define NAME_LIMIT 100

struct listing {
    GString *out;
    int64_t period;
    bool json;
};

static void write_rail(const struct listing *listing, const char *node, const json_t *rail)
{
    const json_t *up = json_object_get(rail, "up");
    g_autofree char *raw = g_strdup_printf("%s/%s", node, json_get_text(rail, "name") ?: "");
    g_autofree char *name = text_clean(raw, NAME_LIMIT);
    g_string_append_printf(listing->out,
                           "%4" G_GINT64_FORMAT "  %-28s  %-4s  tx %5s/s  rx %5s/s  errors %s",
                           listing->period, name,
                           !json_is_boolean(up) ? "-"
                           : json_is_true(up)   ? "up"
                                                : "down",
                           units_bytes(json_get_measure(rail, "transmit_bytes_per_second")).text,
                           units_bytes(json_get_measure(rail, "receive_bytes_per_second")).text,
                           units_number(json_get_measure(rail, "errors")).text);
}

static void list_node(const json_t *node, void *data)
{
    const struct listing *listing = data;
    const char *name = json_get_text(node, "name") ?: "";
    const json_t *rails = json_object_get(node, "rails");
    for (size_t i = 0; i < json_array_size(rails); i++) {
        if (listing->json) {
            json_t *line = json_pack("{sIss}", "period", (json_int_t)listing->period, "node", name);
            json_object_update(line, json_array_get(rails, i));
            json_append(listing->out, line, JSON_COMPACT);
        } else {
            write_rail(listing, name, json_array_get(rails, i));
        }
        g_string_append_c(listing->out, '\n');
    }
}

bool fabric_watch_cluster(const struct options *options, GError **error)
{
    struct period period = { .origin = clock_steady() - options->interval,
                             .length = options->interval };
    for (unsigned printed = 0; printed != options->meter.count && !ferror(stdout); printed++) {
        while (!period_advance(&period, clock_steady()))
            g_usleep((gulong)(period_wait(&period, clock_steady()) * G_USEC_PER_SEC));
        g_autoptr(GString) out = g_string_new(NULL);
        struct listing listing = { out, period.number, options->json };
        if (!cluster_each_node(options, list_node, &listing, error) || !program_print(out, error))
            return false;
    }
    return true;
}
