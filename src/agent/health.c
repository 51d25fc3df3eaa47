#include "agent/health.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "format/text_writer.h"
#include "util/number.h"

enum health_metric {
    HEALTH_CPU,
    HEALTH_MEMORY,
    HEALTH_UP,
    HEALTH_SENT,
    HEALTH_FAILURES,
    HEALTH_QUEUED,
    HEALTH_REFUSED,
    HEALTH_DROPPED_SAMPLES,
    HEALTH_DROPPED_ENDS,
    HEALTH_METRIC_COUNT
};

static const struct metric health_metrics[HEALTH_METRIC_COUNT] = {
    [HEALTH_CPU] = { .name = "agent_cpu_seconds_total",
                     .kind = METRIC_COUNTER,
                     .unit = UNIT_SECONDS,
                     .help = "CPU time used by the agent itself." },
    [HEALTH_MEMORY] = { .name = "agent_memory_resident_bytes",
                        .unit = UNIT_BYTES,
                        .help = "Resident memory of the agent itself." },
    [HEALTH_UP] = { .name = "uplink_up", .help = "1 if the hub took the last batch." },
    [HEALTH_SENT] = { .name = "uplink_sent_bytes_total",
                      .kind = METRIC_COUNTER,
                      .unit = UNIT_BYTES,
                      .help = "Bytes of batches that the hub has taken." },
    [HEALTH_FAILURES] = { .name = "uplink_failures_total",
                          .kind = METRIC_COUNTER,
                          .help = "Attempts to send a batch that failed." },
    [HEALTH_QUEUED] = { .name = "spool_queued_bytes",
                        .unit = UNIT_BYTES,
                        .help = "Bytes that wait for the hub." },
    [HEALTH_REFUSED] = { .name = "spool_refused_bytes",
                         .unit = UNIT_BYTES,
                         .help = "Bytes of final records that the hub refused, kept for later." },
    [HEALTH_DROPPED_SAMPLES] = { .name = "spool_dropped_total",
                                 .label = "kind=\"sample\"",
                                 .kind = METRIC_COUNTER,
                                 .help = "Messages that will never reach the hub." },
    [HEALTH_DROPPED_ENDS] = { .name = "spool_dropped_total",
                              .label = "kind=\"ends\"",
                              .kind = METRIC_COUNTER },
};

static double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static double resident_bytes(void)
{
    char text[128] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return UNKNOWN;
    const char *second = read(fd, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close(fd);
    return second ? parse_count(second + 1) * getpagesize() : UNKNOWN;
}

void health_write(GString *out, const uplink *link)
{
    double values[HEALTH_METRIC_COUNT];
    set_unknown(values, HEALTH_METRIC_COUNT);
    values[HEALTH_CPU] = cpu_seconds();
    values[HEALTH_MEMORY] = resident_bytes();
    if (link) {
        struct uplink_figures figures = uplink_figures(link);
        values[HEALTH_UP] = figures.up;
        values[HEALTH_SENT] = figures.sent_bytes;
        values[HEALTH_FAILURES] = figures.failures;
        values[HEALTH_QUEUED] = figures.spool.queued_bytes;
        values[HEALTH_REFUSED] = figures.spool.refused_bytes;
        values[HEALTH_DROPPED_SAMPLES] = figures.spool.dropped[MESSAGE_SAMPLE];
        values[HEALTH_DROPPED_ENDS] = figures.spool.dropped[MESSAGE_ENDS];
    }
    struct series_writer writer = { .out = out, .prefix = METRIC_PREFIX };
    for (int m = 0; m < HEALTH_METRIC_COUNT; m++) {
        series_begin(&writer, &health_metrics[m]);
        series_write(&writer, NULL, values[m]);
    }
}
