/* Each port is read by a task of its own, so an adapter whose firmware hangs costs only its rail.
 * Now and then a round is thorough: it looks for ports first, and reads their errors too. */
#include "node/sources/fabric/monitor.h"

#include "node/sources/fabric/port.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/number.h"

#define THOROUGH_EVERY_ROUNDS 6
#define THOROUGH_EVERY_SECONDS 60
#define DEADLINE_SECONDS 2
/* A vanished device shows as down for this long, and its totals continue if it returns. */
#define GONE_SECONDS 600

struct slot {
    struct port port;
    double found_at;
    bool reading, overdue;
};

struct fabric_monitor {
    struct workers *workers;
    root *node;
    char *const *patterns;
    GArray *rails;
    void (*on_round)(void *);
    void *data;

    GPtrArray *slots; /* in the rails' order; one that is being read is never freed */
    struct event *deadline;
    bool busy, searching, awaits_search;
    unsigned rounds_to_thorough;
    double thorough_at;
};

struct search_task {
    struct fabric_monitor *monitor;
    root *node;
    GStrv patterns;
    GArray *ports;
};

struct read_task {
    struct fabric_monitor *monitor;
    struct slot *slot;
    root *node;
    struct port port;
    bool thorough;
};

static bool awaits_reads(const struct fabric_monitor *monitor)
{
    for (unsigned i = 0; i < monitor->slots->len; i++) {
        const struct slot *slot = monitor->slots->pdata[i];
        if (slot->reading && !slot->overdue)
            return true;
    }
    return false;
}

static void read_run(void *data)
{
    struct read_task *task = data;
    port_read(&task->port, task->node, task->thorough);
}

static void read_done(void *data)
{
    struct read_task *task = data;
    struct fabric_monitor *monitor = task->monitor;
    *task->slot = (struct slot){ .port = task->port, .found_at = task->slot->found_at };
    if (monitor->busy && !monitor->awaits_search && !awaits_reads(monitor))
        loop_arm(monitor->deadline, 0);
}

static void read_free(void *data)
{
    root_unref(((struct read_task *)data)->node);
    g_free(data);
}

static void read_all(struct fabric_monitor *monitor, bool thorough)
{
    static const struct task_type type = { read_run, read_done, read_free };
    for (unsigned i = 0; i < monitor->slots->len; i++) {
        struct slot *slot = monitor->slots->pdata[i];
        if (slot->reading)
            continue;
        struct read_task *task = g_new(struct read_task, 1);
        *task = (struct read_task){ monitor, slot, root_ref(monitor->node), slot->port, thorough };
        slot->reading = true;
        workers_submit(monitor->workers, &type, task);
    }
    loop_arm(monitor->deadline, awaits_reads(monitor) ? DEADLINE_SECONDS : 0);
}

static void take_port(GPtrArray *slots, const struct port *port, double now)
{
    unsigned at = 0;
    int order = 1;
    while (at < slots->len &&
           (order = rail_compare(&port->rail, &((struct slot *)slots->pdata[at])->port.rail)) > 0)
        at++;
    if (order != 0)
        g_ptr_array_insert(slots, (int)at, g_new0(struct slot, 1));
    struct slot *slot = slots->pdata[at];
    struct rail *rail = &slot->port.rail;
    if (order != 0 || rail->kind != port->rail.kind ||
        rail->counts_interface != port->rail.counts_interface)
        slot->port = *port;
    g_strlcpy(rail->interface, port->rail.interface, sizeof rail->interface);
    slot->found_at = now;
}

/* A slot that was not found is read once more, which tells whether its device has vanished. */
static void take_ports(struct fabric_monitor *monitor, const GArray *ports)
{
    double now = clock_steady();
    for (unsigned i = 0; i < ports->len; i++)
        take_port(monitor->slots, &g_array_index(ports, struct port, i), now);
    for (unsigned i = monitor->slots->len; i-- > 0;) {
        const struct slot *slot = monitor->slots->pdata[i];
        if (slot->reading || slot->found_at == now)
            continue;
        bool superseded = root_exists(monitor->node, "%s", slot->port.folder);
        bool crowded = monitor->slots->len > RAIL_LIMIT;
        if (superseded || crowded || (slot->port.gone && now - slot->found_at > GONE_SECONDS))
            g_ptr_array_remove_index(monitor->slots, i);
    }
}

static void search_run(void *data)
{
    struct search_task *task = data;
    task->ports = ports_find(task->node, task->patterns);
}

static void search_done(void *data)
{
    struct search_task *task = data;
    struct fabric_monitor *monitor = task->monitor;
    monitor->searching = false;
    take_ports(monitor, task->ports);
    if (monitor->awaits_search)
        read_all(monitor, true);
    monitor->awaits_search = false;
}

static void search_free(void *data)
{
    struct search_task *task = data;
    root_unref(task->node);
    g_strfreev(task->patterns);
    g_clear_pointer(&task->ports, g_array_unref);
    g_free(task);
}

static void search(struct fabric_monitor *monitor)
{
    static const struct task_type type = { search_run, search_done, search_free };
    struct search_task *task = g_new(struct search_task, 1);
    *task = (struct search_task){ monitor, root_ref(monitor->node),
                                  g_strdupv((char **)monitor->patterns), NULL };
    monitor->searching = monitor->awaits_search = true;
    workers_submit(monitor->workers, &type, task);
    loop_arm(monitor->deadline, DEADLINE_SECONDS);
}

static void give_up(struct slot *slot)
{
    struct rail *rail = &slot->port.rail;
    g_autofree char *key = g_strdup_printf("rail %s %d", rail->device, rail->port);
    log_once(key, "%s port %d has not answered in %d s; see the kernel log", rail->device,
             rail->port, DEADLINE_SECONDS);
    slot->overdue = true;
    rail->state[0] = '\0';
    set_unknown(rail->values, RAIL_METRIC_COUNT);
}

static void end_round(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct fabric_monitor *monitor = data;
    if (monitor->awaits_search) {
        log_once("rails", "the search for fabric devices has not ended in %d s", DEADLINE_SECONDS);
        monitor->awaits_search = false;
        read_all(monitor, true);
        return;
    }
    g_array_set_size(monitor->rails, 0);
    for (unsigned i = 0; i < monitor->slots->len; i++) {
        struct slot *slot = monitor->slots->pdata[i];
        if (slot->reading && !slot->overdue)
            give_up(slot);
        g_array_append_val(monitor->rails, slot->port.rail);
    }
    monitor->busy = false;
    monitor->on_round(monitor->data);
}

bool fabric_monitor_request(struct fabric_monitor *monitor)
{
    if (monitor->busy)
        return false;
    monitor->busy = true;
    double now = clock_steady();
    bool thorough =
        monitor->rounds_to_thorough-- == 0 || now - monitor->thorough_at >= THOROUGH_EVERY_SECONDS;
    if (thorough) {
        monitor->rounds_to_thorough = THOROUGH_EVERY_ROUNDS - 1;
        monitor->thorough_at = now;
    }
    if (thorough && !monitor->searching)
        search(monitor);
    else
        read_all(monitor, thorough);
    return true;
}

bool fabric_monitor_busy(const struct fabric_monitor *monitor)
{
    return monitor->busy;
}

struct fabric_monitor *fabric_monitor_new(struct event_base *base, struct workers *workers,
                                          root *node, char *const *patterns, GArray *rails,
                                          void (*on_round)(void *data), void *data)
{
    struct fabric_monitor *monitor = g_new(struct fabric_monitor, 1);
    *monitor = (struct fabric_monitor){ .workers = workers,
                                        .node = node,
                                        .patterns = patterns,
                                        .rails = rails,
                                        .on_round = on_round,
                                        .data = data,
                                        .slots = g_ptr_array_new_with_free_func(g_free),
                                        .deadline = evtimer_new(base, end_round, monitor) };
    return monitor;
}

void fabric_monitor_free(struct fabric_monitor *monitor)
{
    if (!monitor)
        return;
    event_free(monitor->deadline);
    g_ptr_array_unref(monitor->slots);
    g_free(monitor);
}
