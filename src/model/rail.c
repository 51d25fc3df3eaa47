#include "model/rail.h"

#include <string.h>

#include "util/number.h"

#define TRAFFIC(direction, what)                                                                   \
    direction "_" what, "fabric_" what "_total", "direction=\"" direction "\"", METRIC_COUNTER
#define CONGESTION(type) type, "fabric_congestion_total", "type=\"" type "\"", METRIC_COUNTER
#define ERRORS(type) type "_errors", "fabric_errors_total", "type=\"" type "\"", METRIC_COUNTER

const struct metric rail_metrics[RAIL_METRIC_COUNT] = {
    [RAIL_UP] = { "up", "fabric_up", .help = "1 if the link can carry traffic." },
    [RAIL_RATE] = { "rate_bytes_per_second", "fabric_rate_bytes_per_second", .unit = UNIT_BYTES,
                    .help = "The speed of the link, in each direction." },
    [RAIL_TRANSMIT_BYTES] = { TRAFFIC("transmit", "bytes"), UNIT_BYTES,
                              .help = "Bytes that the rail has moved." },
    [RAIL_RECEIVE_BYTES] = { TRAFFIC("receive", "bytes"), UNIT_BYTES },
    [RAIL_TRANSMIT_PACKETS] = { TRAFFIC("transmit", "packets"),
                                .help = "Packets that the rail has moved." },
    [RAIL_RECEIVE_PACKETS] = { TRAFFIC("receive", "packets") },
    [RAIL_TRANSMIT_WAIT] = { CONGESTION("transmit_wait"),
                             .help = "Ticks in which data waited, and congestion notifications." },
    [RAIL_NOTIFICATIONS_SENT] = { CONGESTION("notifications_sent") },
    [RAIL_NOTIFICATIONS_HANDLED] = { CONGESTION("notifications_handled") },
    [RAIL_RECEIVE_ERRORS] = { ERRORS("receive"), .help = "Errors on the rail." },
    [RAIL_TRANSMIT_ERRORS] = { ERRORS("transmit") },
    [RAIL_RECEIVE_DISCARDS] = { ERRORS("receive_discard") },
    [RAIL_TRANSMIT_DISCARDS] = { ERRORS("transmit_discard") },
    [RAIL_SYMBOL_ERRORS] = { ERRORS("symbol") },
    [RAIL_REMOTE_ERRORS] = { ERRORS("remote_physical") },
    [RAIL_INTEGRITY_ERRORS] = { ERRORS("link_integrity") },
    [RAIL_OVERRUN_ERRORS] = { ERRORS("buffer_overrun") },
    [RAIL_LINK_RECOVERIES] = { ERRORS("link_recovery") },
    [RAIL_LINK_DOWNS] = { ERRORS("link_down") },
    [RAIL_SEQUENCE_ERRORS] = { ERRORS("sequence") },
    [RAIL_ACK_TIMEOUTS] = { ERRORS("ack_timeout") },
    [RAIL_RETRY_ERRORS] = { ERRORS("retry") },
};

const struct metric rail_info_metric = {
    .name = "fabric_info", .help = "Always 1; the labels say what the rail is and what it counts."
};

const char *rail_kind_name(enum rail_kind kind)
{
    static const char *const names[] = { "infiniband", "roce",  "omnipath", "efa",
                                         "slingshot",  "usnic", "ethernet" };
    return names[kind];
}

const char *rail_counters_name(const struct rail *rail)
{
    return rail->counts_interface || rail->kind == RAIL_ETHERNET ? "interface" : "device";
}

int rail_compare(const struct rail *a, const struct rail *b)
{
    return strverscmp(a->device, b->device) ?: a->port - b->port;
}

double rail_errors(const struct rail *rail)
{
    double sum = UNKNOWN;
    for (int m = RAIL_FIRST_ERROR; m < RAIL_METRIC_COUNT; m++)
        sum = add_known(sum, rail->values[m]);
    return sum;
}
