#include "model/meter.h"

/* NVIDIA gives its cards' readings as right to within 5%. */
#define ACCURACY 0.05

const struct metric meter_metrics[METER_METRIC_COUNT] = {
    [METER_ENERGY] = { "energy_joules", "node_energy_joules_total", .kind = METRIC_COUNTER,
                       .unit = UNIT_JOULES, .help = "Energy by one meter. Meters overlap." },
    [METER_ESTIMATED] = { "energy_estimated", "node_energy_estimated",
                          .help = "1 if the energy is integrated from power, 0 if a counter's." },
    [METER_POWER] = { "power_watts", "node_power_watts", .unit = UNIT_WATTS,
                      .help = "Power by one meter. Meters overlap." },
    [METER_POWER_LIMIT] = { "power_limit_watts", "node_power_limit_watts", .unit = UNIT_WATTS,
                            .help = "Power that the metered zone may draw." },
};

const struct metric meter_info_metric = { .name = "node_meter_info",
                                          .help =
                                              "Always 1; the labels say what the meter covers." };

const struct metric energy_metrics[ENERGY_METRIC_COUNT] = {
    [ENERGY_ATTRIBUTED] = { "attributed_joules", "node_energy_attributed_joules_total",
                            .kind = METRIC_COUNTER, .unit = UNIT_JOULES,
                            .help = "Energy given to jobs, those that have ended included." },
    [ENERGY_UNATTRIBUTED] = { "unattributed_joules", "node_energy_unattributed_joules_total",
                              .kind = METRIC_COUNTER, .unit = UNIT_JOULES,
                              .help = "Energy given to no job." },
};

const char *meter_source_name(enum meter_source source)
{
    static const char *const names[] = { "rapl", "acpi", "hwmon", "cray" };
    return names[source];
}

const char *meter_scope_name(enum meter_scope scope)
{
    static const char *const names[] = { "package", "memory", "node", "part" };
    return names[scope];
}

bool meter_reads_low(double node, double parts)
{
    return node < parts * (1 - ACCURACY);
}

const char *energy_source_name(enum energy_source source)
{
    static const char *const names[] = { "rapl", "gpu", "node" };
    return names[source];
}
