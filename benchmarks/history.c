/* bench-history DIR FIRST COUNT: adds ended jobs to a hub's store, through its ingest code. They
 * are spread over 2025 whatever their number, so more jobs make every month fuller. */
#include <stdio.h>

#include "format/wire/batch.h"
#include "store/nodes/ingest.h"
#include "store/open.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/number.h"

#define YEAR_START 1735689600
#define YEAR_SECONDS (364 * 86400.0)
#define USERS 200
#define NODES 500
#define JOBS_IN_BATCH 200
#define BATCHES_IN_TRANSACTION 100

static struct job_usage *job_new(GRand *random, unsigned id)
{
    struct job_usage *usage = job_usage_new();
    int user = g_rand_int_range(random, 0, USERS);
    double wall = 60 * pow(600, g_rand_double(random)), *values = usage->values;
    usage->key = usage->session = id;
    usage->flags = JOB_USAGE_ENDED;
    usage->scheduler = g_strdup("slurm");
    usage->identity.id = g_strdup_printf("%u", id);
    usage->identity.user = g_strdup_printf("user%d", user);
    usage->identity.account = g_strdup_printf("account%d", user / 10);
    usage->identity.queue = g_strdup(user % 2 ? "long" : "short");
    usage->identity.name = g_strdup("simulation");
    values[JOB_USAGE_WATCHED] = wall;
    values[JOB_USAGE_BEFORE] = values[JOB_GPUS] = 0;
    values[JOB_CPUS] = 16;
    values[JOB_CPU_SECONDS] = 16 * wall * g_rand_double(random);
    values[JOB_MEMORY_LIMIT] = 64 * GIB;
    values[JOB_MEMORY_USED] = round(64 * GIB * g_rand_double(random));
    return usage;
}

static bool add_batch(store_t *store, GRand *random, unsigned id, unsigned count, double time,
                      GError **error)
{
    g_autoptr(message_t) message = message_new();
    message->kind = MESSAGE_ENDS;
    message->sequence = id;
    message->node = g_strdup_printf("node%d", g_rand_int_range(random, 0, NODES));
    message->values[MESSAGE_TIME] = time;
    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(message->usages, job_new(random, id + i));
    GString *frame = g_string_new(NULL);
    frame_append(frame, message);
    g_autoptr(GBytes) body = g_string_free_to_bytes(frame);
    const struct arrival arrival = { .received = clock_wall(), .steady = UNKNOWN };
    return ingest_batch(store, body, false, &arrival, error);
}

static bool fill(store_t *store, unsigned first, unsigned count, GError **error)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(first);
    sql_script(store->db, "PRAGMA synchronous = OFF; PRAGMA cache_size = -524288");
    for (unsigned done = 0; done < count;) {
        store_begin(store, STORE_WRITE);
        for (int b = 0; b < BATCHES_IN_TRANSACTION && done < count; b++, done += JOBS_IN_BATCH)
            if (!add_batch(store, random, first + done, MIN(JOBS_IN_BATCH, count - done),
                           YEAR_START + 86400 + YEAR_SECONDS * done / count, error))
                return false;
        if (!store_commit(store, error))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 4 || !known(parse_count(argv[2]) + parse_count(argv[3]))) {
        fputs("Usage: bench-history DIR FIRST COUNT\n", stderr);
        return EXIT_USAGE;
    }
    const struct options options = { .hub = { .data = argv[1], .time_zone = "Europe/Berlin" } };
    g_autoptr(GError) error = NULL;
    g_autoptr(store_t) store = store_open(&options, &error);
    return store && fill(store, parse_count(argv[2]), parse_count(argv[3]), &error)
               ? 0
               : error_report(error);
}
