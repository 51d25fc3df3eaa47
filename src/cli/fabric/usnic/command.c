/* "jobgauge fabric --usnic": reads or follows a job's output, and prints its usNIC statistics. */
#include "cli/fabric/fabric.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/error.h"
#include "util/period.h"
#include "util/program.h"

struct input {
    const struct options *options;
    const char *name;
    int fd;
    usnic_tally *tally;
    size_t shown; /* lines, whole and skipped, as of the last summary */
};

/* Returns the number of bytes, which is 0 at the end; or -1 with the error. */
static ssize_t read_block(struct input *input, GError **error)
{
    char block[65536];
    ssize_t length = TEMP_FAILURE_RETRY(read(input->fd, block, sizeof block));
    if (length < 0) {
        fail_with(error, "cannot read %s: %s", input->name, g_strerror(errno));
        return -1;
    }
    usnic_tally_feed(input->tally, block, length);
    if (!input->tally->overflowed)
        return length;
    fail_as(error, ERROR_TOO_LARGE, "%s has more than the limit of %d pairs of process and device",
            input->name, USNIC_SERIES_LIMIT);
    return -1;
}

static bool has_news(const struct input *input)
{
    return input->tally->lines > 0 && input->tally->lines + input->tally->skipped != input->shown;
}

static bool print_summary(struct input *input, GError **error)
{
    g_autoptr(GString) out = g_string_new(input->shown && !input->options->json ? "\n" : "");
    usnic_write(input->tally, input->options->json, out);
    input->shown = input->tally->lines + input->tally->skipped;
    return program_print(out, error);
}

static bool finish(struct input *input, GError **error)
{
    const usnic_tally *tally = input->tally;
    usnic_tally_feed(input->tally, "\n", 1);
    if (tally->lines > 0)
        return !has_news(input) || print_summary(input, error);
    if (tally->skipped > 0)
        return fail_with(error,
                         "%s has no whole line of usNIC statistics: %zu skipped as cut or "
                         "interleaved; try mpirun --output-filename",
                         input->name, tally->skipped);
    return fail_with(error,
                     "%s has no usNIC statistics; run with --mca btl_usnic_stats SECONDS and keep "
                     "standard error",
                     input->name);
}

static bool read_to_end(struct input *input, GError **error)
{
    ssize_t length;
    while ((length = read_block(input, error)) > 0)
        ;
    return length == 0 && finish(input, error);
}

/* A requeued job truncates its output file, so start again if the file has shrunk. */
static void start_over_if_cut(struct input *input)
{
    struct stat status;
    if (fstat(input->fd, &status) != 0 || status.st_size >= lseek(input->fd, 0, SEEK_CUR))
        return;
    lseek(input->fd, 0, SEEK_SET);
    usnic_tally_free(input->tally);
    input->tally = usnic_tally_new(input->options->meter.relative);
    input->shown = 0;
}

/* End of file is final on a pipe. In a regular file, the job may still append more. */
static bool follow(struct input *input, GError **error)
{
    struct stat status;
    bool is_file = fstat(input->fd, &status) == 0 && S_ISREG(status.st_mode);
    struct period period = { .origin = clock_steady(), .length = input->options->interval };
    for (double printed = 0; printed != input->options->meter.count && !ferror(stdout);) {
        int wait = (int)ceil(period_wait(&period, clock_steady()) * 1000);
        if (poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, wait) > 0) {
            ssize_t length = read_block(input, error);
            if (length < 0 || (length == 0 && !is_file))
                return length == 0 && finish(input, error);
            if (length > 0 && is_file)
                continue;
            if (length == 0) {
                start_over_if_cut(input);
                poll(NULL, 0, wait);
            }
        }
        if (!period_advance(&period, clock_steady()) || !has_news(input))
            continue;
        if (!print_summary(input, error))
            return false;
        printed++;
    }
    return true;
}

bool fabric_read_usnic(const struct options *options, GError **error)
{
    const char *path = options->meter.usnic;
    bool piped = g_str_equal(path, "-");
    struct input input = { .options = options,
                           .name = piped ? "the input" : path,
                           .fd = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC) };
    if (input.fd < 0)
        return fail_with(error, "cannot open %s: %s", input.name, g_strerror(errno));
    input.tally = usnic_tally_new(options->meter.relative);
    bool done = (options->meter.follow ? follow : read_to_end)(&input, error);
    usnic_tally_free(input.tally);
    close(input.fd);
    return done;
}
