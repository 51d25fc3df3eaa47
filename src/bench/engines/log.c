#include "bench/engines/log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

/* A crash can leave a hole of zeros in a log, so only its start tells whether it is binary. */
#define BINARY_PROBE 256

struct line_reader {
    void (*visit)(const char *line, void *data);
    void *data;
    size_t length;
    bool after_return; /* a newline that comes now belongs to the same line end */
    char line[LOG_LINE_LIMIT + 1];
};

static void end_line(struct line_reader *reader)
{
    while (reader->length > 0 && g_ascii_isspace(reader->line[reader->length - 1]))
        reader->length--;
    reader->line[reader->length] = '\0';
    reader->length = 0;
    const char *line = text_after(reader->line, BYTE_ORDER_MARK) ?: reader->line;
    reader->visit(line + strspn(line, " \t"), reader->data);
}

/* The block must end with a NUL byte, and may contain others. */
static void split_block(struct line_reader *reader, const char *at, const char *end)
{
    for (; at < end; at++) {
        size_t span = strcspn(at, "\r\n"), length = MIN(span, LOG_LINE_LIMIT - reader->length);
        memcpy(reader->line + reader->length, at, length);
        reader->length += length;
        at += span;
        if (*at == '\r' || (*at == '\n' && (span || !reader->after_return)))
            end_line(reader);
        reader->after_return = *at == '\r';
    }
}

bool lines_read(const char *path, void (*visit)(const char *line, void *data), void *data,
                GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_with(error, "cannot read %s: %s", path, g_strerror(errno));
    struct line_reader reader = { .visit = visit, .data = data };
    char block[65536 + 1];
    ssize_t length;
    for (bool first = true; (length = read(fd, block, sizeof block - 1)) > 0; first = false) {
        if (first && memchr(block, '\0', MIN((size_t)length, BINARY_PROBE)))
            break;
        block[length] = '\0';
        split_block(&reader, block, block + length);
    }
    int reason = errno;
    close(fd);
    if (reader.length > 0)
        end_line(&reader);
    return length >= 0 || fail_with(error, "cannot read %s: %s", path, g_strerror(reason));
}

double number_at(const char *text, int index)
{
    for (text += strspn(text, " \t"); index > 0; index--) {
        text += strcspn(text, " \t");
        text += strspn(text, " \t");
    }
    char *end;
    double number = g_ascii_strtod(text, &end);
    return strchr(" \t", *end) && known(number) && number > 0 ? number : UNKNOWN;
}

double number_before(const char *text, const char *unit)
{
    const char *at = strstr(text, unit);
    if (!at)
        return UNKNOWN;
    while (at > text && g_ascii_isspace(at[-1]))
        at--;
    while (at > text && !g_ascii_isspace(at[-1]))
        at--;
    return number_at(at, 0);
}

void engine_log_fail(struct engine_log *log, const char *line)
{
    if (*log->failure)
        g_strlcat(log->failure, " ", sizeof log->failure);
    g_strlcat(log->failure, line, sizeof log->failure);
}
