/* Prints the traffic and errors of this node's rails, once in each period. */
#include "cli/fabric/fabric.h"

#include <stdio.h>
#include <string.h>

#include "format/json.h"
#include "node/sampler.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/number.h"
#include "util/period.h"
#include "util/program.h"
#include "util/units.h"

struct watch {
    const struct options *options;
    event_base *base;
    sampler *sampler;
    struct period_timer *timer;
    GError *error;

    const GArray *rails;
    GArray *before; /* each rail's last known counts */
    double read_at;
    int64_t period; /* the period being read; 0 for the first reading, which is not printed */
    double printed;
};

/* How much a rail's counters have grown since the previous reading. */
struct step {
    const struct rail *rail;
    struct rail gain;
    double seconds;
};

static struct rail *earlier_counts(GArray *before, const struct rail *rail)
{
    for (unsigned i = 0; i < before->len; i++)
        if (rail_compare(&g_array_index(before, struct rail, i), rail) == 0)
            return &g_array_index(before, struct rail, i);
    return NULL;
}

static struct step step_of(const struct watch *watch, const struct rail *rail, double seconds)
{
    struct step step = { rail, *rail, seconds };
    const struct rail *earlier = earlier_counts(watch->before, rail);
    for (int m = RAIL_TRANSMIT_BYTES; m < RAIL_METRIC_COUNT; m++) {
        double gain = earlier ? rail->values[m] - earlier->values[m] : UNKNOWN;
        step.gain.values[m] = gain >= 0 ? gain : UNKNOWN;
    }
    return step;
}

/* An unreadable counter keeps its last value, so that its growth shows once it is readable. */
static void remember(struct watch *watch)
{
    GArray *counts = g_array_new(FALSE, FALSE, sizeof(struct rail));
    for (unsigned i = 0; i < watch->rails->len; i++) {
        struct rail rail = g_array_index(watch->rails, struct rail, i);
        const struct rail *earlier = earlier_counts(watch->before, &rail);
        for (int m = 0; earlier && m < RAIL_METRIC_COUNT; m++)
            rail.values[m] = known_or(rail.values[m], earlier->values[m]);
        g_array_append_val(counts, rail);
    }
    g_array_unref(watch->before);
    watch->before = counts;
}

static void write_json(const struct watch *watch, const struct step *step, GString *out)
{
    json_t *line = json_pack("{sI so so}", "period", (json_int_t)watch->period, "time",
                             json_measure(clock_wall()), "seconds", json_measure(step->seconds));
    g_autoptr(json_t) rail =
        export_json_rail(watch->options->meter.relative ? &step->gain : step->rail);
    json_object_update(line, rail);
    json_append(out, line, JSON_COMPACT);
    g_string_append_c(out, '\n');
}

static void write_direction(GString *out, const char *name, const struct step *step,
                            const struct rail *shown, int direction)
{
    double rate = step->gain.values[RAIL_TRANSMIT_BYTES + direction] / step->seconds;
    g_string_append_printf(out, "  %s %5s %5s%s", name,
                           units_bytes(shown->values[RAIL_TRANSMIT_BYTES + direction]).text,
                           units_bytes(rate).text, known(rate) ? "/s" : "  ");
}

/* Each line names its fields, so that it stands alone in a log and needs no heading. */
static void write_text(const struct watch *watch, const struct step *step, GString *out)
{
    const struct rail *rail = step->rail;
    const struct rail *shown = watch->options->meter.relative ? &step->gain : rail;
    int width = 0;
    for (unsigned i = 0; i < watch->rails->len; i++)
        width = MAX(width, (int)strlen(g_array_index(watch->rails, struct rail, i).device));
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *time = g_date_time_format(now, "%T");
    g_string_append_printf(out, "%s %4" G_GINT64_FORMAT "  %*s:%d  %-6s", time,
                           (gint64)watch->period, width, rail->device, rail->port,
                           *rail->state ? rail->state : "-");
    write_direction(out, "tx", step, shown, 0);
    write_direction(out, "rx", step, shown, 1);
    g_string_append_printf(out, "  errors %s", units_number(rail_errors(shown)).text);
    if (rail->counts_interface)
        g_string_append_printf(out, "  (bytes of %s)", rail->interface);
    g_string_append_c(out, '\n');
}

/* Returns whether to go on. */
static bool print_period(struct watch *watch, double seconds)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (unsigned i = 0; i < watch->rails->len; i++) {
        const struct step step =
            step_of(watch, &g_array_index(watch->rails, struct rail, i), seconds);
        (watch->options->json ? write_json : write_text)(watch, &step, out);
    }
    return program_print(out, &watch->error) && !ferror(stdout) &&
           ++watch->printed != watch->options->meter.count;
}

static void on_period(int64_t number, void *data)
{
    struct watch *watch = data;
    if (!sampler_awaits(watch->sampler, SOURCE_FABRIC))
        watch->period = number;
    sampler_tick(watch->sampler, SOURCE_FABRIC);
}

static void on_round(unsigned source G_GNUC_UNUSED, void *data)
{
    struct watch *watch = data;
    double now = clock_steady();
    bool goes_on = watch->timer ? print_period(watch, now - watch->read_at) : watch->rails->len > 0;
    remember(watch);
    watch->read_at = now;
    if (!goes_on)
        event_base_loopbreak(watch->base);
    if (!goes_on && !watch->timer)
        log_info("found no fabric device or Ethernet interface; name a virtual one with --rails");
    else if (!watch->timer)
        watch->timer = period_timer_new(watch->base, watch->options->interval, on_period, watch);
}

bool fabric_watch_rails(const struct options *options, GError **error)
{
    g_autoptr(event_base) base = loop_new();
    struct watch watch = { .options = options, .base = base };
    const struct sampler_config config = { SOURCE_FABRIC, .on_round = on_round, .data = &watch };
    g_autoptr(sampler) node = watch.sampler = sampler_new(base, options, config, error);
    if (!node)
        return false;
    watch.rails = sampler_snapshot(node, G_MAXDOUBLE)->rails;
    watch.before = g_array_new(FALSE, FALSE, sizeof(struct rail));
    loop_run(base);
    period_timer_free(watch.timer);
    g_array_unref(watch.before);
    if (watch.error)
        g_propagate_error(error, watch.error);
    return !watch.error;
}
