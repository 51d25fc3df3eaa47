/* workload MIB CPU_SECONDS: a job step whose true use is known.
 *
 * Touches MIB MiB of anonymous memory, spins until it has used CPU_SECONDS, prints one line with
 * its pid and the minors of the GPUs that the kernel lets it open, and sleeps until it is killed.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define GPU_COUNT 4

static void print_open_gpus(void)
{
    for (int minor = 0; minor < GPU_COUNT; minor++) {
        char path[32];
        snprintf(path, sizeof path, "/dev/nvidia%d", minor);
        /* No driver is behind the files: ENXIO means that the job's fence let us pass. */
        if (open(path, O_RDWR) < 0 && errno == ENXIO)
            printf(" %d", minor);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: workload MIB CPU_SECONDS\n", stderr);
        return 2;
    }
    clock_t start = clock();
    size_t size = strtoul(argv[1], NULL, 10) << 20;
    double seconds = strtod(argv[2], NULL);

    volatile char *memory = malloc(size);
    if (!memory) {
        perror("malloc");
        return 1;
    }
    for (size_t i = 0; i < size; i += 4096)
        memory[i] = 1;
    /* What the process used before it was this program may have been outside the job. */
    while ((double)(clock() - start) < seconds * CLOCKS_PER_SEC)
        for (volatile int i = 0; i < 1000000; i++)
            continue;

    printf("ready: pid %d gpus", (int)getpid());
    print_open_gpus();
    putchar('\n');
    fflush(stdout);
    for (;;)
        pause();
}
