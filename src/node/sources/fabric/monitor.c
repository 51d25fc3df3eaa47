/* Each port is read by a task of its own, so an adapter whose firmware hangs costs only its rail.
 * Now and then a round is thorough: it looks for ports first, and reads their errors too. */
#include "node/source.h"
#include "node/sources/fabric/port.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/number.h"

#define THOROUGH_EVERY_ROUNDS 6
#define THOROUGH_EVERY_SECONDS 60
#define DEADLINE_SECONDS 2
/* A vanished device shows as down for this long, and its totals continue if it returns. */
#define GONE_SECONDS 600

struct slot {
    struct port port;
    double found_at;
    struct source_task *task; /* its data is a struct port_read */
};

struct port_read {
    struct port port;
    bool thorough;
};

struct search {
    GStrv patterns;
    GArray *ports;
};

struct fabric {
    struct source_context *context;
    GPtrArray *slots; /* in the rails' order */
    struct source_task *search;
    unsigned rounds_to_thorough;
    double thorough_at;
};

static void read_run(void *data, const root *node)
{
    struct port_read *read = data;
    port_read(&read->port, node, read->thorough);
}

static void read_done(void *slot, void *read)
{
    ((struct slot *)slot)->port = ((struct port_read *)read)->port;
}

static void read_overdue(void *slot, void *read G_GNUC_UNUSED)
{
    struct rail *rail = &((struct slot *)slot)->port.rail;
    g_autofree char *key = g_strdup_printf("rail %s %d", rail->device, rail->port);
    log_once(key, "%s port %d has not answered in %d s; see the kernel log", rail->device,
             rail->port, DEADLINE_SECONDS);
    rail->state[0] = '\0';
    set_unknown(rail->values, RAIL_METRIC_COUNT);
}

static struct slot *slot_new(struct source_context *context)
{
    static const struct source_task_type type = { read_run, read_done, read_overdue, g_free };
    struct slot *slot = g_new0(struct slot, 1);
    slot->task = source_task_new(context, &type, slot, g_new0(struct port_read, 1));
    return slot;
}

static void slot_free(void *slot)
{
    source_task_free(((struct slot *)slot)->task);
    g_free(slot);
}

static void read_all(struct fabric *self, bool thorough)
{
    for (unsigned i = 0; i < self->slots->len; i++) {
        struct slot *slot = self->slots->pdata[i];
        if (slot->task->running)
            continue;
        *(struct port_read *)slot->task->data = (struct port_read){ slot->port, thorough };
        source_task_start(slot->task, DEADLINE_SECONDS);
    }
}

static void take_port(struct fabric *self, const struct port *port, double now)
{
    GPtrArray *slots = self->slots;
    unsigned at = 0;
    int order = 1;
    while (at < slots->len &&
           (order = rail_compare(&port->rail, &((struct slot *)slots->pdata[at])->port.rail)) > 0)
        at++;
    if (order != 0)
        g_ptr_array_insert(slots, (int)at, slot_new(self->context));
    struct slot *slot = slots->pdata[at];
    struct rail *rail = &slot->port.rail;
    if (order != 0 || rail->kind != port->rail.kind ||
        rail->counts_interface != port->rail.counts_interface)
        slot->port = *port;
    g_strlcpy(rail->interface, port->rail.interface, sizeof rail->interface);
    slot->found_at = now;
}

/* A slot that was not found is read once more, which tells whether its device has vanished. */
static void take_ports(struct fabric *self, const GArray *ports)
{
    double now = clock_steady();
    for (unsigned i = 0; i < ports->len; i++)
        take_port(self, &g_array_index(ports, struct port, i), now);
    for (unsigned i = self->slots->len; i-- > 0;) {
        const struct slot *slot = self->slots->pdata[i];
        if (slot->task->running || slot->found_at == now)
            continue;
        bool superseded = root_exists(self->context->root, "%s", slot->port.folder);
        bool crowded = self->slots->len > RAIL_LIMIT;
        if (superseded || crowded || (slot->port.gone && now - slot->found_at > GONE_SECONDS))
            g_ptr_array_remove_index(self->slots, i);
    }
}

static void search_run(void *data, const root *node)
{
    struct search *search = data;
    search->ports = ports_find(node, search->patterns);
}

static void search_done(void *owner, void *data)
{
    struct fabric *self = owner;
    g_autoptr(GArray) ports = g_steal_pointer(&((struct search *)data)->ports);
    take_ports(self, ports);
    if (!self->search->overdue)
        read_all(self, true);
}

static void search_overdue(void *self, void *data G_GNUC_UNUSED)
{
    log_once("rails", "the search for fabric devices timed out after %d s", DEADLINE_SECONDS);
    read_all(self, true);
}

static void search_free(void *data)
{
    struct search *search = data;
    g_strfreev(search->patterns);
    g_clear_pointer(&search->ports, g_array_unref);
    g_free(search);
}

static void fabric_sample(void *data)
{
    struct fabric *self = data;
    double now = clock_steady();
    bool thorough =
        self->rounds_to_thorough-- == 0 || now - self->thorough_at >= THOROUGH_EVERY_SECONDS;
    if (thorough) {
        self->rounds_to_thorough = THOROUGH_EVERY_ROUNDS - 1;
        self->thorough_at = now;
    }
    if (!thorough || !source_task_start(self->search, DEADLINE_SECONDS))
        read_all(self, thorough);
}

static void fabric_publish(void *data)
{
    const struct fabric *self = data;
    GArray *rails = g_array_set_size(self->context->snapshot->rails, 0);
    for (unsigned i = 0; i < self->slots->len; i++)
        g_array_append_val(rails, ((struct slot *)self->slots->pdata[i])->port.rail);
}

static void fabric_visit_files(void *data, file_visitor *visit, void *visit_data)
{
    const struct fabric *self = data;
    for (unsigned i = 0; i < self->slots->len; i++) {
        const struct port *port = &((struct slot *)self->slots->pdata[i])->port;
        g_autofree char *directory = g_strconcat(port->folder, "/", NULL);
        visit(directory, visit_data);
        port_visit_files(port, visit, visit_data);
    }
}

static void *fabric_open(struct source_context *context)
{
    static const struct source_task_type type = { search_run, search_done, search_overdue,
                                                  search_free };
    struct search *search = g_new0(struct search, 1);
    search->patterns = g_strdupv(context->options->meter.rails);
    struct fabric *self = g_new(struct fabric, 1);
    *self = (struct fabric){ .context = context,
                             .slots = g_ptr_array_new_with_free_func(slot_free),
                             .search = source_task_new(context, &type, self, search) };
    return self;
}

static void fabric_close(void *data)
{
    struct fabric *self = data;
    source_task_free(self->search);
    g_ptr_array_unref(self->slots);
    g_free(self);
}

const struct source fabric_source = {
    SOURCE_FABRIC,
    .open = fabric_open,
    .sample = fabric_sample,
    .publish = fabric_publish,
    .visit_files = fabric_visit_files,
    .close = fabric_close,
};
