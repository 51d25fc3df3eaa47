#include "node/sources/fabric/counters.h"

#include <glib.h>

#define VERBS(name) COUNTERS_VERBS, .metric = RAIL_##name
#define SLINGSHOT(name) COUNTERS_SLINGSHOT, .metric = RAIL_##name
#define INTERFACE(name) COUNTERS_INTERFACE, .metric = RAIL_##name
#define HW "hw_counters/"
#define DEVICE_HW "../../hw_counters/"
#define CLASSES(name) name "0 " name "1 " name "2 " name "3 " name "4 " name "5 " name "6 " name "7"

/* Devices can be renamed and drivers come and go, so a port takes whichever files it has. */
static const struct counter_source sources[] = {
    /* InfiniBand's standard counters: mlx4, mlx5, hfi1, qib. counters_ext went in Linux 4.5. */
    { VERBS(TRANSMIT_BYTES), "counters_ext/port_xmit_data_64", .in_words = true },
    { VERBS(RECEIVE_BYTES), "counters_ext/port_rcv_data_64", .in_words = true },
    { VERBS(TRANSMIT_PACKETS), "counters_ext/port_xmit_packets_64" },
    { VERBS(RECEIVE_PACKETS), "counters_ext/port_rcv_packets_64" },
    { VERBS(TRANSMIT_BYTES), "counters/port_xmit_data", 32, true },
    { VERBS(RECEIVE_BYTES), "counters/port_rcv_data", 32, true },
    { VERBS(TRANSMIT_PACKETS), "counters/port_xmit_packets", 32 },
    { VERBS(RECEIVE_PACKETS), "counters/port_rcv_packets", 32 },
    { VERBS(TRANSMIT_WAIT), "counters/port_xmit_wait", 32 },
    { VERBS(RECEIVE_ERRORS), "counters/port_rcv_errors", 16 },
    { VERBS(TRANSMIT_DISCARDS), "counters/port_xmit_discards", 16 },
    { VERBS(SYMBOL_ERRORS), "counters/symbol_error", 16 },
    { VERBS(REMOTE_ERRORS), "counters/port_rcv_remote_physical_errors", 16 },
    { VERBS(INTEGRITY_ERRORS), "counters/local_link_integrity_errors", 4 },
    { VERBS(OVERRUN_ERRORS), "counters/excessive_buffer_overrun_errors", 4 },
    { VERBS(LINK_RECOVERIES), "counters/link_error_recovery", 8 },
    { VERBS(LINK_DOWNS), "counters/link_downed", 8 },

    /* mlx5 */
    { VERBS(NOTIFICATIONS_SENT), HW "np_cnp_sent" },
    { VERBS(NOTIFICATIONS_HANDLED), HW "rp_cnp_handled" },
    { VERBS(RECEIVE_DISCARDS), HW "out_of_buffer" },
    { VERBS(SEQUENCE_ERRORS), HW "out_of_sequence " HW "packet_seq_err" },
    { VERBS(ACK_TIMEOUTS), HW "local_ack_timeout_err" },
    { VERBS(RETRY_ERRORS), HW "rnr_nak_retry_err" },

    /* hfi1 */
    { VERBS(TRANSMIT_BYTES), HW "TxWords", .in_words = true },
    { VERBS(RECEIVE_BYTES), HW "RxWords", .in_words = true },
    { VERBS(TRANSMIT_PACKETS), HW "TxPkt" },
    { VERBS(RECEIVE_PACKETS), HW "RxPkt" },
    { VERBS(TRANSMIT_WAIT), HW "TxWait" },

    /* efa and bnxt_re */
    { VERBS(TRANSMIT_BYTES), HW "tx_bytes" },
    { VERBS(RECEIVE_BYTES), HW "rx_bytes" },
    { VERBS(TRANSMIT_PACKETS), HW "tx_pkts" },
    { VERBS(RECEIVE_PACKETS), HW "rx_pkts" },
    { VERBS(RECEIVE_DISCARDS), HW "rx_drops" },
    { VERBS(TRANSMIT_ERRORS), HW "tx_roce_errors" },
    { VERBS(TRANSMIT_BYTES), DEVICE_HW "tx_bytes" },
    { VERBS(RECEIVE_BYTES), DEVICE_HW "rx_bytes" },
    { VERBS(TRANSMIT_PACKETS), DEVICE_HW "tx_pkts" },
    { VERBS(RECEIVE_PACKETS), DEVICE_HW "rx_pkts" },
    { VERBS(RECEIVE_DISCARDS), DEVICE_HW "rx_drops" },

    /* irdma */
    { VERBS(TRANSMIT_BYTES), HW "ip4OutOctets " HW "ip6OutOctets" },
    { VERBS(RECEIVE_BYTES), HW "ip4InOctets " HW "ip6InOctets" },
    { VERBS(TRANSMIT_PACKETS), HW "ip4OutPkts " HW "ip6OutPkts" },
    { VERBS(RECEIVE_PACKETS), HW "ip4InPkts " HW "ip6InPkts" },

    /* rxe */
    { VERBS(TRANSMIT_PACKETS), HW "sent_pkts" },
    { VERBS(RECEIVE_PACKETS), HW "rcvd_pkts" },
    { VERBS(TRANSMIT_ERRORS), HW "send_err" },
    { VERBS(SEQUENCE_ERRORS), HW "out_of_seq_request " HW "rcvd_seq_err" },
    { VERBS(RETRY_ERRORS), HW "retry_exceeded_err " HW "retry_rnr_exceeded_err" },
    { VERBS(LINK_DOWNS), HW "link_downed" },

    { SLINGSHOT(TRANSMIT_BYTES), "hni_sts_tx_ok_octets" },
    { SLINGSHOT(RECEIVE_BYTES), "hni_sts_rx_ok_octets" },
    { SLINGSHOT(TRANSMIT_PACKETS), CLASSES("hni_pkts_sent_by_tc_") },
    { SLINGSHOT(RECEIVE_PACKETS), CLASSES("hni_pkts_recv_by_tc_") },
    { SLINGSHOT(TRANSMIT_WAIT), CLASSES("hni_rx_paused_") },
    { SLINGSHOT(SYMBOL_ERRORS), "hni_pcs_uncorrected_cw" },

    { INTERFACE(TRANSMIT_BYTES), "statistics/tx_bytes" },
    { INTERFACE(RECEIVE_BYTES), "statistics/rx_bytes" },
    { INTERFACE(TRANSMIT_PACKETS), "statistics/tx_packets" },
    { INTERFACE(RECEIVE_PACKETS), "statistics/rx_packets" },
    { INTERFACE(RECEIVE_ERRORS), "statistics/rx_errors" },
    { INTERFACE(TRANSMIT_ERRORS), "statistics/tx_errors" },
    { INTERFACE(RECEIVE_DISCARDS), "statistics/rx_dropped" },
    { INTERFACE(TRANSMIT_DISCARDS), "statistics/tx_dropped" },
    { INTERFACE(LINK_DOWNS), "carrier_down_count" },
};

static bool has_family(const struct rail *rail, enum counter_family family)
{
    if (rail->kind == RAIL_ETHERNET)
        return family == COUNTERS_INTERFACE;
    if (rail->kind == RAIL_SLINGSHOT)
        return family == COUNTERS_SLINGSHOT;
    return family == COUNTERS_VERBS || (family == COUNTERS_INTERFACE && rail->counts_interface);
}

const struct counter_source *source_next(const struct rail *rail,
                                         const struct counter_source *after)
{
    const struct counter_source *end = sources + G_N_ELEMENTS(sources);
    for (const struct counter_source *next = after ? after + 1 : sources; next < end; next++)
        if (has_family(rail, next->family))
            return next;
    return NULL;
}

char *source_folder(const struct rail *rail, const char *port_folder,
                    const struct counter_source *source)
{
    if (source->family == COUNTERS_INTERFACE)
        return g_strconcat(INTERFACES "/", rail->interface, NULL);
    return g_strconcat(port_folder, source->family == COUNTERS_SLINGSHOT ? "/device/telemetry" : "",
                       NULL);
}
