/* A label is such as "Grace Power Socket 0". By NVIDIA's Grace Performance Tuning Guide, a module
 * is a socket with its GPUs, and a socket is its two rails, its memory and its regulators' loss. */
#include "node/sources/energy/grace.h"

#include "node/sources/energy/meter_state.h"
#include "util/number.h"
#include "util/text.h"

#define SOCKET_LIMIT 16

enum domain { MODULE, SOCKET, CPU_RAIL, IO_RAIL, DOMAIN_COUNT };

/* Early firmware says TH500 and SoC. */
static const struct {
    const char *prefix;
    enum domain domain;
} labels[] = {
    { "Module Power Socket ", MODULE }, { "Grace Power Socket ", SOCKET },
    { "TH500 Power Socket ", SOCKET },  { "CPU Power Socket ", CPU_RAIL },
    { "SysIO Power Socket ", IO_RAIL }, { "SoC Power Socket ", IO_RAIL },
};

struct socket {
    struct meter *meters[DOMAIN_COUNT];
    bool present;
};

static bool read_label(const struct meter *meter, enum domain *domain, unsigned *socket)
{
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        double number = parse_count(text_after(meter->label, labels[i].prefix));
        if (number < SOCKET_LIMIT) {
            *domain = labels[i].domain;
            *socket = (unsigned)number;
            return true;
        }
    }
    return false;
}

bool grace_has_meter(const struct meter *meter)
{
    return read_label(meter, &(enum domain){ 0 }, &(unsigned){ 0 });
}

static void sort_by_socket(GArray *meter_states, struct socket sockets[SOCKET_LIMIT])
{
    for (unsigned i = 0; i < meter_states->len; i++) {
        struct meter *meter = &g_array_index(meter_states, struct meter_state, i).meter;
        enum domain domain;
        unsigned number;
        if (!read_label(meter, &domain, &number))
            continue;
        sockets[number].meters[domain] = meter;
        sockets[number].present = true;
    }
}

static void set_scope(struct meter *meter, enum meter_scope scope)
{
    if (meter)
        meter->scope = scope;
}

void grace_choose_cpu_meters(GArray *meter_states)
{
    struct socket sockets[SOCKET_LIMIT] = { 0 };
    sort_by_socket(meter_states, sockets);
    for (unsigned s = 0; s < SOCKET_LIMIT; s++) {
        struct meter **meters = sockets[s].meters;
        set_scope(meters[SOCKET] ?: meters[CPU_RAIL], METER_OF_PACKAGE);
        if (!meters[SOCKET])
            set_scope(meters[IO_RAIL], METER_OF_PACKAGE);
    }
}

void grace_choose_node_meters(GArray *meter_states)
{
    struct socket sockets[SOCKET_LIMIT] = { 0 };
    sort_by_socket(meter_states, sockets);
    for (unsigned s = 0; s < SOCKET_LIMIT; s++)
        if (sockets[s].present && !sockets[s].meters[MODULE])
            return;
    for (unsigned s = 0; s < SOCKET_LIMIT; s++)
        set_scope(sockets[s].meters[MODULE], METER_OF_NODE);
}
