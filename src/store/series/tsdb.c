#include "store/series/tsdb.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "remote_write.pb-c.h"
#include "store/series/chunk.h"
#include "store/series/tsdb_link.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/log.h"
#include "util/number.h"

#define STALE_MARKER UINT64_C(0x7ff0000000000002)
#define LABEL_LIMIT 8
/* It has no label "store", so that it does not pass as a series of the cluster. */
#define COPIED_SINCE "jobgauge_copied_since_seconds"
#define QUEUE_LIMIT (4 << 20)
/* With the retries, well within the time that an agent waits for its answer. */
#define FLUSH_SECONDS 15
#define RETRIES 2
#define FIRST_WAIT_MICROSECONDS 100000UL
#define QUERY_SECONDS 20
#define QUIET_SECONDS 600 /* between two warnings of refused series */

enum scope { OF_JOB, OF_NODE, OF_CLUSTER, SCOPE_COUNT };

struct tsdb {
    tsdb_link *writing, *reading;
    char *identity, *names[SCOPE_COUNT][SERIES_LIMIT];
    GString *queue; /* packed requests, back to back, which is also one request */
    GArray *groups; /* of size_t: where each one ends */
    size_t mark;
    double deadline, quiet_until;
    _Atomic uint64_t dropped;
};

/* A VictoriaMetrics cluster takes writes and queries at two addresses. */
static char *reading_url(const char *url)
{
    if (!strstr(url, "/insert/"))
        return g_strdup(url);
    g_auto(GStrv) halves = g_strsplit(url, "/insert/", 2);
    if (g_str_has_suffix(halves[0], ":8480"))
        halves[0][strlen(halves[0]) - 1] = '1';
    return g_strjoinv("/select/", halves);
}

tsdb_t *tsdb_new(const struct storage_options *options, const char *identity, GError **error)
{
    static const char *const scopes[SCOPE_COUNT] = { "job", "node", "cluster" };
    g_autoptr(tsdb_t) self = g_new0(tsdb_t, 1);
    self->identity = g_strdup(identity);
    self->queue = g_string_new(NULL);
    self->groups = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        for (int s = 0; s < SERIES_LIMIT; s++)
            if (series_metric(s))
                self->names[scope][s] = g_strdup_printf("jobgauge_series_%s_%s", scopes[scope],
                                                        series_metric(s)->series.name);
    g_autofree char *derived = reading_url(options->tsdb);
    if ((self->writing = tsdb_link_new(options->tsdb, options->tsdb_ca, error)) &&
        (self->reading = tsdb_link_new(options->tsdb_read ?: derived, options->tsdb_ca, error)))
        return g_steal_pointer(&self);
    g_prefix_error(error, "%s: ", self->writing ? "--tsdb-read" : "--tsdb");
    return NULL;
}

void tsdb_free(tsdb_t *self)
{
    if (!self)
        return;
    tsdb_link_free(self->writing);
    tsdb_link_free(self->reading);
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        for (int s = 0; s < SERIES_LIMIT; s++)
            g_free(self->names[scope][s]);
    g_string_free(self->queue, TRUE);
    g_array_unref(self->groups);
    g_free(self->identity);
    g_free(self);
}

const char *tsdb_name(const tsdb_t *self)
{
    return tsdb_link_name(self->writing);
}

/* Rounds as the SQL database does, which also compresses better. */
static uint64_t bits_of(const struct reading *reading)
{
    if (!known(reading->value))
        return STALE_MARKER;
    double step = series_metric(reading->series)->series.step,
           steps = (double)series_steps(reading);
    double value = step < 1 ? steps / round(1 / step) : steps * step;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void enqueue(tsdb_t *self, Remote__Series *series)
{
    Remote__Request request = REMOTE__REQUEST__INIT;
    request.n_series = 1;
    request.series = &series;
    size_t start = self->queue->len;
    g_string_set_size(self->queue, start + remote__request__get_packed_size(&request));
    remote__request__pack(&request, (uint8_t *)self->queue->str + start);
}

/* A label with no value is left out. */
static void add_sample(tsdb_t *self, const char *pairs[LABEL_LIMIT][2], uint64_t bits, double time)
{
    Remote__Label labels[LABEL_LIMIT], *listed[LABEL_LIMIT];
    Remote__Sample sample = REMOTE__SAMPLE__INIT, *samples = &sample;
    Remote__Series series = REMOTE__SERIES__INIT;
    for (int i = 0; i < LABEL_LIMIT; i++) {
        labels[i] = (Remote__Label)REMOTE__LABEL__INIT;
        labels[i].name = (char *)pairs[i][0];
        labels[i].value = (char *)pairs[i][1];
        if (pairs[i][1] && *pairs[i][1])
            listed[series.n_labels++] = &labels[i];
    }
    sample.value = bits;
    sample.milliseconds = series_milliseconds(time);
    series.labels = listed;
    series.n_samples = 1;
    series.samples = &samples;
    enqueue(self, &series);
}

void tsdb_add(tsdb_t *self, const struct tsdb_owner *owner, const struct reading *reading,
              double time)
{
    if (!series_metric(reading->series))
        return;
    enum scope scope = owner->part ? OF_JOB : owner->node ? OF_NODE : OF_CLUSTER;
    char part[24] = "";
    if (owner->part)
        snprintf(part, sizeof part, "%" PRIx64, owner->part);
    /* In the order of their names. */
    const char *pairs[LABEL_LIMIT][2] = {
        { "__name__", self->names[scope][reading->series] },
        { "device", reading->device },
        { "jobid", owner->jobid },
        { "manager", owner->scheduler },
        { "node", owner->node },
        { "part", part },
        { "series", series_metric(reading->series)->series.name },
        { "store", self->identity },
    };
    add_sample(self, pairs, bits_of(reading), time);
}

void tsdb_add_copied_since(tsdb_t *self, double since, double time)
{
    const char *pairs[LABEL_LIMIT][2] = { { "__name__", COPIED_SINCE },
                                          { "from_store", self->identity } };
    uint64_t bits;
    memcpy(&bits, &since, sizeof bits);
    add_sample(self, pairs, bits, time);
}

static size_t group_start(const tsdb_t *self, unsigned group)
{
    return group ? g_array_index(self->groups, size_t, group - 1) : 0;
}

static void close_group(tsdb_t *self)
{
    if (self->queue->len > group_start(self, self->groups->len))
        g_array_append_val(self->groups, self->queue->len);
}

bool tsdb_end_group(tsdb_t *self, GError **error)
{
    close_group(self);
    return self->queue->len < QUEUE_LIMIT || tsdb_flush(self, error);
}

void tsdb_mark(tsdb_t *self)
{
    self->mark = self->queue->len;
}

void tsdb_undo(tsdb_t *self)
{
    g_string_truncate(self->queue, self->mark);
    while (group_start(self, self->groups->len) > self->mark)
        g_array_set_size(self->groups, self->groups->len - 1);
}

void tsdb_discard(tsdb_t *self)
{
    self->mark = 0;
    tsdb_undo(self);
}

static struct tsdb_answer write_patiently(tsdb_t *self, size_t start, size_t end)
{
    for (int retry = 0;; retry++) {
        struct tsdb_answer answer =
            tsdb_link_write(self->writing, self->queue->str + start, end - start,
                            fmax(self->deadline - clock_steady(), 1));
        bool passing = answer.status == 0 || answer.status == 429 || answer.status >= 500;
        if (!passing || retry == RETRIES || clock_steady() > self->deadline)
            return answer;
        g_usleep(FIRST_WAIT_MICROSECONDS << retry);
    }
}

/* Any other refusal, such as 401 or 404, comes from a wrong setting, and must not lose data. */
static bool blames_the_data(struct tsdb_answer answer)
{
    return answer.status == 400 || answer.status == 409 || answer.status == 413 ||
           answer.status == 422;
}

/* Prometheus drops a whole request for one sample that is too old, so a refused request is halved
 * until the groups at fault are alone. Those are not sent again. */
static bool send_groups(tsdb_t *self, unsigned first, unsigned end, GError **error)
{
    struct tsdb_answer answer =
        write_patiently(self, group_start(self, first), group_start(self, end));
    if (answer.status / 100 == 2)
        return true;
    g_autofree char *complaint = tsdb_link_complaint(self->writing, answer);
    /* VictoriaMetrics answers 400 to an unknown path, and a proxy may answer it to anything. So
     * blame the data only if an empty request succeeds. */
    if (!blames_the_data(answer) ||
        (first == 0 && end == self->groups->len && write_patiently(self, 0, 0).status / 100 != 2))
        return fail_with(error, "%s", complaint);
    unsigned middle = (first + end) / 2;
    if (middle > first && clock_steady() < self->deadline)
        return send_groups(self, first, middle, error) && send_groups(self, middle, end, error);
    self->dropped += end - first;
    if (clock_steady() >= self->quiet_until) {
        self->quiet_until = clock_steady() + QUIET_SECONDS;
        log_warning("some series are refused for good, and left out of the charts: %s", complaint);
    }
    return true;
}

bool tsdb_flush(tsdb_t *self, GError **error)
{
    close_group(self);
    self->deadline = clock_steady() + FLUSH_SECONDS;
    if (self->groups->len && !send_groups(self, 0, self->groups->len, error))
        return false;
    tsdb_discard(self);
    return true;
}

uint64_t tsdb_dropped_groups(const tsdb_t *self)
{
    return self->dropped;
}

static void append_quoted(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            g_string_append_c(out, '\\');
        g_string_append_c(out, *text);
    }
    g_string_append_c(out, '"');
}

char *tsdb_selector(const tsdb_t *self, const struct tsdb_owner *owner, bool with_parts)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "{store=\"%s\",node=", self->identity);
    append_quoted(text, owner->node ?: "");
    if (owner->part)
        g_string_append_printf(text, ",part=\"%" PRIx64 "\"", owner->part);
    else if (!with_parts)
        g_string_append(text, ",part=\"\"");
    return g_string_free(g_string_append_c(text, '}'), FALSE);
}

char *tsdb_selector_of_many(const tsdb_t *self, const char *nodes, const char *parts)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "{store=\"%s\",part=~\"%s\",node=~", self->identity, parts);
    append_quoted(text, nodes);
    return g_string_free(g_string_append_c(text, '}'), FALSE);
}

json_t *tsdb_query(tsdb_t *self, const char *query, int64_t start, int64_t end, int64_t step,
                   GError **error)
{
    g_autofree char *encoded = g_uri_escape_string(query, NULL, FALSE);
    /* VictoriaMetrics would move the steps to suit its cache, which also hides late samples. */
    g_autofree char *form = g_strdup_printf(
        "query=%s&start=%.3f&end=%.3f&step=%" PRId64 "ms&nocache=1&latency_offset=1ms", encoded,
        (double)start / 1000, (double)end / 1000, step);
    struct tsdb_answer answer = tsdb_link_query(self->reading, form, QUERY_SECONDS);
    json_auto_t *whole = answer.status == 200 ? json_loads(answer.text, 0, NULL) : NULL;
    json_t *results = json_object_get(json_object_get(whole, "data"), "result");
    if (json_is_array(results))
        return json_incref(results);
    g_autofree char *complaint = tsdb_link_complaint(self->reading, answer);
    fail_with(error, "%s", complaint);
    return NULL;
}

double tsdb_copied_since(tsdb_t *self, double now, double seconds, GError **error)
{
    int64_t end = series_milliseconds(now);
    g_autofree char *query =
        g_strdup_printf("min(min_over_time(" COPIED_SINCE "{from_store=\"%s\"}[%" PRId64 "ms]))",
                        self->identity, series_milliseconds(seconds));
    json_auto_t *results = tsdb_query(self, query, end, end, 1000, error);
    const char *since = "NaN";
    json_unpack(results, "[{s[[Fs]]}]", "values", &(double){ 0 }, &since);
    return g_ascii_strtod(since, NULL);
}
