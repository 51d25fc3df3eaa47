/* "bench migrate": converts MDBenchmark 1's Sim.UUID.json files to .datreant/categories.json. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "bench/benchmark.h"
#include "bench/commands/commands.h"
#include "util/error.h"
#include "util/foreach.h"
#include "util/text.h"

struct given {
    char *directory;
};

static bool migrate(benchmark *one, GError **error)
{
    if (!benchmark_save_categories(one, error))
        return false;
    g_autofree char *file = benchmark_file(one, one->first_generation_file);
    g_autofree char *proxy = g_strdup_printf("%s/.%s.proxy", one->path, one->first_generation_file);
    unlink(proxy);
    return unlink(file) == 0 || fail_with(error, "cannot remove %s: %s", file, g_strerror(errno));
}

static bool migrate_all(void *options, GError **error)
{
    const struct given *given = options;
    g_autoptr(GPtrArray) benchmarks = benchmarks_find(given->directory, error);
    if (!benchmarks)
        return false;
    unsigned count = 0;
    POINTERS_FOREACH (benchmark, one, benchmarks) {
        if (one->first_generation_file && !migrate(one, error))
            return false;
        count += one->first_generation_file != NULL;
    }
    printf("Migrated %u benchmark%s.\n", count, plural(count));
    return true;
}

static const struct setting rows[] = { { DIRECTORY_OPTION }, { 0 } };

const struct bench_command bench_migrate = {
    { "bench migrate", NULL, "Turn MDBenchmark 1's metadata into today's", "--directory protein",
      NULL },
    .rows = rows,
    .size = sizeof(struct given),
    .run = migrate_all,
};
