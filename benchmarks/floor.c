/* The least that sampling can cost: a pread of each counter file, kept open, with nothing parsed
 * or printed.
 *
 * Usage: bench-floor CGROUP...
 * For each byte on standard input it makes that many passes over the cgroups, and prints the CPU
 * seconds that one took. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const char *const names[] = {
    "cpu.stat",      "memory.current",      "memory.peak", "memory.stat",
    "memory.events", "memory.swap.current", "io.stat",     "pids.current",
    "cpu.pressure",  "memory.pressure",     "io.pressure",
};
#define FILES_PER_JOB (sizeof names / sizeof *names)

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void open_counters(const char *cgroup, int *fds)
{
    int folder = open(cgroup, O_RDONLY | O_DIRECTORY);
    if (folder < 0)
        err(EXIT_FAILURE, "%s", cgroup);
    for (size_t i = 0; i < FILES_PER_JOB; i++) {
        fds[i] = openat(folder, names[i], O_RDONLY);
        if (fds[i] < 0)
            err(EXIT_FAILURE, "%s/%s", cgroup, names[i]);
    }
    close(folder);
}

static void read_all(const int *fds, size_t count)
{
    char text[8192];
    for (size_t i = 0; i < count; i++)
        if (pread(fds[i], text, sizeof text, 0) <= 0)
            errx(EXIT_FAILURE, "cannot read %s", names[i % FILES_PER_JOB]);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: bench-floor CGROUP...");
    size_t jobs = (size_t)argc - 1;
    int *fds = calloc(jobs, FILES_PER_JOB * sizeof *fds);
    if (!fds)
        err(EXIT_FAILURE, "calloc");
    for (size_t job = 0; job < jobs; job++)
        open_counters(argv[job + 1], fds + job * FILES_PER_JOB);

    for (int passes; (passes = getchar()) > 0;) {
        double start = cpu_seconds();
        for (int pass = 0; pass < passes; pass++)
            read_all(fds, jobs * FILES_PER_JOB);
        printf("%.9f\n", (cpu_seconds() - start) / passes);
        fflush(stdout);
    }
    free(fds);
    return EXIT_SUCCESS;
}
