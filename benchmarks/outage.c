/* bench-outage FOLDER JOBS JOB_SECONDS SECONDS SPOOL_BYTES
 *
 * Puts what a made-up node reports in an outage of that length into a real spool, as fast as it
 * can. Then it reads the spool back, and prints as JSON what is left of it. */
#include <stdio.h>

#include "agent/spool/spool.h"
#include "fleet_node.h"
#include "format/wire/batch.h"
#include "util/clock.h"

#define INTERVAL 10
#define START 1.8e9
#define BATCH_BYTES (512 << 10)

struct outage {
    spool *spool;
    double sent_bytes, spool_seconds;
    double ends, cpu_seconds, samples, covered, longest_step;
};

static void keep(const struct message *message, void *data)
{
    struct outage *outage = data;
    GString *text = g_string_new(NULL);
    frame_append(text, message);
    outage->sent_bytes += (double)text->len;
    g_autoptr(GBytes) frame = g_string_free_to_bytes(text);
    double before = clock_steady();
    spool_add(outage->spool, frame);
    outage->spool_seconds += clock_steady() - before;
}

static bool count(struct message *message, void *data, GError **error G_GNUC_UNUSED)
{
    struct outage *outage = data;
    if (message->kind == MESSAGE_SAMPLE) {
        outage->samples++;
        outage->covered += message_span(message);
        outage->longest_step = fmax(outage->longest_step, message_span(message));
    }
    for (unsigned i = 0; message->kind == MESSAGE_ENDS && i < message->usages->len; i++) {
        outage->ends++;
        outage->cpu_seconds +=
            ((struct job_usage *)message->usages->pdata[i])->values[JOB_CPU_SECONDS];
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        fputs("usage: bench-outage FOLDER JOBS JOB_SECONDS SECONDS SPOOL_BYTES\n", stderr);
        return 2;
    }
    struct fleet_plan plan = { .jobs = (unsigned)parse_count(argv[2]),
                               .interval = INTERVAL,
                               .job_length = parse_count(argv[3]) };
    g_autoptr(GError) error = NULL;
    struct outage outage = { .spool =
                                 spool_open(argv[1], "n1", (size_t)parse_count(argv[5]), &error) };
    if (!outage.spool) {
        fprintf(stderr, "bench-outage: %s\n", error->message);
        return 1;
    }
    struct fleet_node *node = fleet_node_new(0, &plan);
    int steps = (int)(parse_count(argv[4]) / INTERVAL);
    for (int step = 1; step <= steps; step++)
        fleet_node_step(node, START + step * INTERVAL, step == steps, keep, &outage);
    fleet_node_free(node);

    double held_bytes = spool_figures(outage.spool).queued_bytes;
    for (struct spool_batch batch; spool_peek(outage.spool, BATCH_BYTES, &batch);) {
        g_autoptr(GBytes) body = g_string_free_to_bytes(batch.frames);
        batch_read(body, false, count, &outage, NULL);
        spool_acknowledge(outage.spool, batch.last);
    }
    spool_close(outage.spool);
    printf("{\"sent_bytes\": %.0f, \"held_bytes\": %.0f, \"spool_seconds\": %.3f, \"jobs\": %.0f,"
           " \"ends\": %.0f, \"true_cpu_seconds\": %.0f, \"cpu_seconds\": %.0f, \"samples\": %.0f,"
           " \"covered\": %.0f, \"longest_step\": %.0f}\n",
           outage.sent_bytes, held_bytes, outage.spool_seconds, plan.truth.jobs, outage.ends,
           plan.truth.cpu_seconds, outage.cpu_seconds, outage.samples, outage.covered,
           outage.longest_step);
    return 0;
}
