#include "node/sources/fabric/port.h"

#include <errno.h>
#include <string.h>

#include "node/sources/fabric/counters.h"
#include "node/sysfs.h"
#include "util/log.h"
#include "util/number.h"
#include "util/text.h"

/* A failed read can write a line to the kernel's log, so up to 2^this reads are then skipped. */
#define LONGEST_PAUSE_EXPONENT 6U
#define ALL_ONES 0x1p64

/* One read of a port. Everything that fails in it for the first time shares one log line. */
struct pass {
    struct port *port;
    const root *node;
    char *complaint;
    unsigned complaints;
};

static void complain(struct pass *pass, bool *warned, const char *file, const char *why)
{
    if (!*warned && pass->complaints++ == 0)
        pass->complaint =
            g_strdup_printf("%.*s is unknown: %s", (int)strcspn(file, " "), file, why);
    *warned = true;
}

static double read_source(const struct pass *pass, const struct counter_source *source, int *reason)
{
    g_autofree char *folder = source_folder(&pass->port->rail, pass->port->folder, source);
    g_auto(GStrv) files = g_strsplit(source->files, " ", -1);
    double sum = UNKNOWN;
    for (char **file = files; *file; file++) {
        double count = sysfs_count(pass->node, folder, *file, reason);
        if (!known(count) && *reason != ENOENT)
            return UNKNOWN;
        sum = add_known(sum, count);
    }
    return sum;
}

/* The count of the first source that has one. Without one, *source is the first that failed, or
 * NULL if the device has no such counter. */
static double read_any_source(const struct pass *pass, enum rail_metric metric,
                              const struct counter_source **source, int *reason)
{
    for (const struct counter_source *next = NULL; (next = source_next(&pass->port->rail, next));) {
        int why = ENOENT;
        double count = next->metric == metric ? read_source(pass, next, &why) : UNKNOWN;
        if (known(count) || (why != ENOENT && !*source)) {
            *source = next;
            *reason = why;
        }
        if (known(count))
            return count;
    }
    return UNKNOWN;
}

/* Returns the total, which goes on across resets; or unknown while the counter is full. */
static double book(struct counter *counter, const struct counter_source *source, double count)
{
    if (count < counter->last)
        counter->before_resets += counter->last;
    counter->source = source;
    counter->last = count;
    counter->failures = 0;
    if (source->bits && count == ldexp(1, source->bits) - 1)
        return UNKNOWN;
    return (counter->before_resets + count) * (source->in_words ? 4 : 1);
}

static double read_counter(struct pass *pass, enum rail_metric metric)
{
    struct counter *counter = &pass->port->counters[metric];
    if (counter->pause > 0) {
        counter->pause--;
        return UNKNOWN;
    }
    const struct counter_source *source = counter->source;
    int reason = 0;
    double count = source ? read_source(pass, source, &reason)
                          : read_any_source(pass, metric, &source, &reason);
    if (!source)
        return UNKNOWN;
    if (!(count < ALL_ONES)) {
        if (reason && reason != ENOENT) {
            counter->pause = (1U << counter->failures) - 1;
            counter->failures += counter->failures < LONGEST_PAUSE_EXPONENT;
        }
        complain(pass, &counter->warned, source->files, sysfs_reason(reason));
        return UNKNOWN;
    }
    double total = book(counter, source, count);
    if (!known(total))
        complain(pass, &counter->warned, source->files,
                 "the counter is full and has stopped; reset it, as with perfquery -R");
    return total;
}

static bool has_port_files(const struct rail *rail)
{
    return rail->kind != RAIL_ETHERNET && rail->kind != RAIL_SLINGSHOT;
}

static void set_state(struct rail *rail, const char *word)
{
    g_autofree char *lower = g_ascii_strdown(word ?: "", -1);
    if (!*lower || lower[strspn(lower, G_CSET_a_2_z "_")] || g_str_equal(lower, "unknown")) {
        rail->state[0] = '\0';
        rail->values[RAIL_UP] = UNKNOWN;
        return;
    }
    g_strlcpy(rail->state, g_str_equal(lower, "up") ? "active" : lower, sizeof rail->state);
    rail->values[RAIL_UP] = g_str_has_prefix(rail->state, "active");
}

/* A port's state file reads "4: ACTIVE", and an interface's reads "up". */
static void read_state(struct pass *pass)
{
    struct port *port = pass->port;
    if (!has_port_files(&port->rail)) {
        g_autofree char *word =
            sysfs_line(pass->node, INTERFACES "/%s/operstate", port->rail.interface);
        set_state(&port->rail, word);
        return;
    }
    g_autofree char *line = sysfs_line(pass->node, "%s/state", port->folder);
    const char *space = line ? strchr(line, ' ') : NULL;
    set_state(&port->rail, space ? space + 1 : NULL);
    if (!*port->rail.state)
        complain(pass, &port->warned_of_state, "state", "it cannot be read");
}

/* A port's rate reads "2.5 Gb/sec (1X SDR)", and an interface's is in Mb/s. Both fail with no
 * link. */
static double read_rate(const struct port *port, const root *node)
{
    double bits;
    if (has_port_files(&port->rail)) {
        g_autofree char *line = sysfs_line(node, "%s/rate", port->folder);
        char *unit;
        bits = g_ascii_strtod(line ?: "", &unit) * 1e9;
        bits = text_after(unit, " Gb/sec") ? bits : UNKNOWN;
    } else {
        double speed = root_read_count(node, INTERFACES "/%s/speed", port->rail.interface);
        bits = speed < UINT32_MAX ? speed * 1e6 : UNKNOWN;
    }
    return bits > 0 ? known_or(bits / 8, UNKNOWN) : UNKNOWN;
}

static bool check_presence(struct port *port, const root *node)
{
    bool was_gone = port->gone;
    port->gone = !root_exists(node, "%s", port->folder);
    if (!port->gone)
        return true;
    if (!was_gone)
        log_warning("%s port %d has vanished", port->rail.device, port->rail.port);
    set_unknown(port->rail.values, RAIL_METRIC_COUNT);
    set_state(&port->rail, "gone");
    return false;
}

void port_read(struct port *port, const root *node, bool thorough)
{
    if (!check_presence(port, node))
        return;
    struct pass pass = { .port = port, .node = node };
    double *values = port->rail.values, was_up = values[RAIL_UP];
    read_state(&pass);
    thorough |= known_or(was_up, -1) != known_or(values[RAIL_UP], -1);
    if (thorough)
        values[RAIL_RATE] = values[RAIL_UP] == 0 ? UNKNOWN : read_rate(port, node);
    for (int m = RAIL_TRANSMIT_BYTES; m < RAIL_METRIC_COUNT; m++)
        if (thorough || (m < RAIL_FIRST_SLOW && port->counters[m].source && values[RAIL_UP] != 0))
            values[m] = read_counter(&pass, m);

    g_autofree char *complaint = pass.complaint;
    if (!complaint || !check_presence(port, node))
        return;
    g_autofree char *more = g_strdup_printf(" (and %u more)", pass.complaints - 1);
    log_warning("%s port %d: %s%s", port->rail.device, port->rail.port, complaint,
                pass.complaints > 1 ? more : "");
}
