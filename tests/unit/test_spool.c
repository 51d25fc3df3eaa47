#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "agent/spool/spool.h"
#include "format/wire/batch.h"
#include "unit.h"
#include "util/log.h"

#define LIMIT (16 << 10)
#define MOST_MESSAGES 4000

struct rig {
    char *place, *folder;
    spool *spool;
    GRand *random;
    uint64_t sequence;
    bool is_end[MOST_MESSAGES], arrived[MOST_MESSAGES];
    uint64_t last_arrived;
    GString *log;
};

static void keep_warning(const char *message, void *log)
{
    g_string_append_printf(log, "%s\n", message);
}

static void reopen(struct rig *rig)
{
    spool_close(rig->spool);
    assert_non_null(rig->spool = spool_open(rig->place, "n1", LIMIT, NULL));
}

static GPtrArray *files_of(const struct rig *rig)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) folder = g_dir_open(rig->folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));)
        g_ptr_array_add(paths, g_build_filename(rig->folder, name, NULL));
    return paths;
}

static size_t size_on_disk(const struct rig *rig)
{
    g_autoptr(GPtrArray) paths = files_of(rig);
    size_t size = 0;
    GStatBuf status;
    for (unsigned i = 0; i < paths->len; i++)
        size += g_stat(paths->pdata[i], &status) == 0 ? status.st_size : 0;
    return size;
}

static int set_up(void **state)
{
    struct rig *rig = *state = g_new0(struct rig, 1);
    rig->place = g_dir_make_tmp("jobgauge-spool-XXXXXX", NULL);
    rig->folder = g_build_filename(rig->place, "n1", NULL);
    rig->random = g_rand_new_with_seed(8);
    rig->log = g_string_new(NULL);
    log_redirect_warnings(keep_warning, rig->log);
    log_recovered("spool-ends");
    reopen(rig);
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    g_autoptr(GPtrArray) paths = files_of(rig);
    spool_close(rig->spool);
    for (unsigned i = 0; i < paths->len; i++)
        g_remove(paths->pdata[i]);
    g_remove(rig->folder);
    g_remove(rig->place);
    log_redirect_warnings(NULL, NULL);
    g_string_free(rig->log, TRUE);
    g_rand_free(rig->random);
    g_free(rig->folder);
    g_free(rig->place);
    g_free(rig);
    return 0;
}

static GBytes *next_frame(struct rig *rig, enum message_kind kind, int usages)
{
    g_autoptr(message_t) message = message_new();
    message->kind = kind;
    message->epoch = 2;
    message->sequence = ++rig->sequence;
    rig->is_end[rig->sequence] = kind == MESSAGE_ENDS;
    for (int i = 0; i < usages; i++) {
        struct job_usage *usage = job_usage_new();
        usage->key = i + 1;
        usage->identity.name = g_strnfill(60, 'x');
        g_ptr_array_add(message->usages, usage);
    }
    GString *frame = g_string_new(NULL);
    frame_append(frame, message);
    return g_string_free_to_bytes(frame);
}

static void add(struct rig *rig, enum message_kind kind, int usages)
{
    g_autoptr(GBytes) frame = next_frame(rig, kind, usages);
    spool_add(rig->spool, frame);
}

/* As the hub does: whatever comes after a later message is ignored. */
static bool take(struct message *message, void *data, GError **error G_GNUC_UNUSED)
{
    struct rig *rig = data;
    if (message->sequence > rig->last_arrived)
        rig->arrived[rig->last_arrived = message->sequence] = true;
    return true;
}

static uint64_t post(struct rig *rig, size_t most)
{
    struct spool_batch batch;
    if (!spool_peek(rig->spool, most, &batch))
        return 0;
    g_autoptr(GBytes) body = g_string_free_to_bytes(batch.frames);
    assert_true(batch.count == 1 || g_bytes_get_size(body) <= most);
    assert_true(batch_read(body, false, take, rig, NULL));
    return batch.last;
}

static void drain(struct rig *rig)
{
    for (uint64_t last; (last = post(rig, 2000));)
        spool_acknowledge(rig->spool, last);
    assert_near(spool_figures(rig->spool).queued_bytes, 0);
}

static unsigned missing(const struct rig *rig, enum message_kind kind)
{
    unsigned count = 0;
    for (uint64_t i = 1; i <= rig->sequence; i++)
        count += !rig->arrived[i] && rig->is_end[i] == (kind == MESSAGE_ENDS);
    return count;
}

static void no_end_is_lost_through_restarts_and_lost_answers(void **state)
{
    struct rig *rig = *state;
    uint64_t unanswered = 0;
    for (int step = 0; step < 3000; step++) {
        int draw = g_rand_int_range(rig->random, 0, 100);
        bool hub_is_there = step % 600 > 300;
        if (draw < 55) {
            add(rig, draw < 5 ? MESSAGE_ENDS : MESSAGE_SAMPLE, draw % 4);
        } else if (draw < 57) {
            reopen(rig);
            unanswered = 0;
        } else if (unanswered) {
            if (draw < 90)
                spool_acknowledge(rig->spool, unanswered);
            unanswered = 0;
        } else if (hub_is_there) {
            unanswered = post(rig, g_rand_int_range(rig->random, 1, 3000));
        }
        assert_true(size_on_disk(rig) <= LIMIT);
    }
    drain(rig);
    assert_int_equal(missing(rig, MESSAGE_ENDS), 0);
    assert_true(missing(rig, MESSAGE_SAMPLE) > 0);
    assert_int_equal(size_on_disk(rig), 0);
}

static void the_oldest_go_first_and_are_counted(void **state)
{
    struct rig *rig = *state;
    for (int i = 0; i < 600; i++)
        add(rig, i % 2 ? MESSAGE_SAMPLE : MESSAGE_ENDS, 1);
    assert_true(size_on_disk(rig) <= LIMIT);
    drain(rig);
    struct spool_figures figures = spool_figures(rig->spool);
    assert_near(figures.dropped[MESSAGE_SAMPLE], missing(rig, MESSAGE_SAMPLE));
    assert_near(figures.dropped[MESSAGE_ENDS], missing(rig, MESSAGE_ENDS));
    for (int i = 3; i < 600; i += 2)
        assert_true(rig->arrived[i] >= rig->arrived[i - 2]);
    assert_true(!rig->arrived[1] && rig->arrived[599] && rig->arrived[600]);
    assert_contains(rig->log->str, "full of jobs' final records");
}

static void a_sample_larger_than_the_spool_still_goes_out(void **state)
{
    struct rig *rig = *state;
    add(rig, MESSAGE_ENDS, 1);
    add(rig, MESSAGE_SAMPLE, 1000);
    add(rig, MESSAGE_ENDS, 1);
    assert_true(size_on_disk(rig) <= LIMIT);
    drain(rig);
    assert_true(rig->arrived[1] && rig->arrived[2] && rig->arrived[3]);
}

static void damage_costs_only_the_message_that_it_hits(void **state)
{
    struct rig *rig = *state;
    for (int round = 0; round < 200; round++) {
        unsigned before = missing(rig, MESSAGE_SAMPLE);
        for (int i = 0; i < 5; i++)
            add(rig, MESSAGE_SAMPLE, 1);
        g_autoptr(GPtrArray) paths = files_of(rig);
        g_autofree char *bytes = NULL;
        gsize size;
        assert_true(g_file_get_contents(paths->pdata[0], &bytes, &size, NULL));
        if (round % 2)
            size -= g_rand_int_range(rig->random, 1, 60);
        else
            bytes[g_rand_int_range(rig->random, 0, (int)size)] ^= 0x21;
        FILE *file = fopen(paths->pdata[0], "w");
        fwrite(bytes, 1, size, file);
        fclose(file);
        g_string_truncate(rig->log, 0);
        reopen(rig);
        add(rig, MESSAGE_SAMPLE, 1);
        drain(rig);
        assert_int_equal(missing(rig, MESSAGE_SAMPLE), before + 1);
        assert_contains(rig->log->str, "cut short or damaged");
        assert_ptr_equal(strchr(rig->log->str, '\n'), strrchr(rig->log->str, '\n'));
    }
}

static void what_the_disk_refuses_waits_in_memory_and_is_written_later(void **state)
{
    struct rig *rig = *state;
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 150, usual.rlim_max });
    for (int i = 0; i < 20; i++)
        add(rig, i % 3 ? MESSAGE_SAMPLE : MESSAGE_ENDS, 1);
    spool_acknowledge(rig->spool, post(rig, 500));
    setrlimit(RLIMIT_FSIZE, &usual);
    add(rig, MESSAGE_SAMPLE, 1);
    reopen(rig);
    drain(rig);
    assert_int_equal(missing(rig, MESSAGE_SAMPLE) + missing(rig, MESSAGE_ENDS), 0);
    assert_contains(rig->log->str, "cannot write to the spool");
    assert_ptr_equal(strchr(rig->log->str, '\n'), strrchr(rig->log->str, '\n'));
}

#define WATCHES 8

/* What the hub has got of a job that keeps n % 8 CPUs busy in sample n, for each agent in turn. */
struct timeline {
    double watched[WATCHES], covered[WATCHES], busy[WATCHES], longest;
    uint64_t sequence;
};

static void add_sample_of_job(struct rig *rig, unsigned session, int number)
{
    g_autoptr(message_t) message = message_new();
    message->epoch = session + 1;
    message->sequence = ++rig->sequence;
    message->values[MESSAGE_INTERVAL] = 10;
    struct job_usage *usage = job_usage_new();
    usage->key = 1;
    usage->session = session;
    usage->values[JOB_USAGE_WATCHED] = 10 * number;
    readings_add(usage->readings, SERIES_CPUS_BUSY, NULL, number % 8);
    g_ptr_array_add(message->usages, usage);
    GString *text = g_string_new(NULL);
    frame_append(text, message);
    g_autoptr(GBytes) frame = g_string_free_to_bytes(text);
    spool_add(rig->spool, frame);
    assert_true(size_on_disk(rig) <= LIMIT);
}

static bool add_to_timeline(struct message *message, void *data, GError **error G_GNUC_UNUSED)
{
    struct timeline *line = data;
    assert_true(message->sequence > line->sequence);
    line->sequence = message->sequence;
    if (message->kind != MESSAGE_SAMPLE)
        return true;
    const struct job_usage *usage = message->usages->pdata[0];
    double span = message_span(message);
    line->watched[usage->session] = usage->values[JOB_USAGE_WATCHED];
    line->covered[usage->session] += span;
    line->busy[usage->session] += span * readings_find(usage->readings, SERIES_CPUS_BUSY, NULL);
    line->longest = fmax(line->longest, span);
    return true;
}

static struct timeline drain_timeline(struct rig *rig)
{
    struct timeline line = { 0 };
    for (struct spool_batch batch; spool_peek(rig->spool, 2000, &batch);) {
        g_autoptr(GBytes) body = g_string_free_to_bytes(batch.frames);
        assert_true(batch_read(body, false, add_to_timeline, &line, NULL));
        spool_acknowledge(rig->spool, batch.last);
    }
    assert_int_equal(size_on_disk(rig), 0);
    return line;
}

static void timelines_are_thinned_evenly_and_each_agents_totals_stay(void **state)
{
    struct rig *rig = *state;
    static const int samples[WATCHES] = { 8, 400, 1, 1600, 16, 800, 3, 400 };
    for (unsigned session = 0; session < WATCHES; session++) {
        for (int number = 1; number <= samples[session]; number++) {
            add_sample_of_job(rig, session, number);
            if (number % 200 == 0)
                add(rig, MESSAGE_ENDS, 1);
        }
        assert_near(spool_figures(rig->spool).dropped[MESSAGE_ENDS], 0);
        reopen(rig);
    }
    struct timeline line = drain_timeline(rig);
    for (unsigned session = 0; session < WATCHES; session++) {
        double busy = 0;
        for (int number = 1; number <= samples[session]; number++)
            busy += 10 * (number % 8);
        assert_near(line.watched[session], 10 * samples[session]);
        assert_near(line.covered[session], 10 * samples[session]);
        assert_near(line.busy[session], busy);
    }
    /* There is room for about 200 of the 3,228 samples. */
    assert_true(line.longest <= 320);
}

static void an_agents_last_sample_outlasts_all_others_and_goes_only_as_an_end_does(void **state)
{
    struct rig *rig = *state;
    for (int round = 0; round < 2; round++) {
        for (int number = 1; number <= 50; number++)
            add_sample_of_job(rig, 0, number);
        reopen(rig);
        int ends = round ? 200 : 140;
        for (int number = 1; number <= ends; number++) {
            add(rig, MESSAGE_ENDS, 1);
            add_sample_of_job(rig, 1, number);
        }
        reopen(rig);
        struct timeline line = drain_timeline(rig);
        assert_near(line.watched[0], round ? 0 : 500);
        assert_near(line.watched[1], 10 * ends);
        assert_int_equal(strstr(rig->log->str, "final records") != NULL, round);
    }
}

static bool count_single_usage(struct message *message, void *count, GError **error G_GNUC_UNUSED)
{
    assert_int_not_equal(message->epoch, 2);
    assert_int_equal(message->usages->len, 1);
    assert_int_equal(message->sequence, ++*(int *)count);
    return true;
}

static void refused_ends_come_back_one_by_one_at_the_next_start(void **state)
{
    struct rig *rig = *state;
    g_autoptr(GBytes) frame = next_frame(rig, MESSAGE_ENDS, 3);
    spool_set_aside(rig->spool, frame);
    assert_int_equal(post(rig, LIMIT), 0);
    reopen(rig);
    struct spool_batch batch;
    assert_true(spool_peek(rig->spool, LIMIT, &batch));
    g_autoptr(GBytes) body = g_string_free_to_bytes(batch.frames);
    int count = 0;
    assert_true(batch_read(body, false, count_single_usage, &count, NULL));
    assert_int_equal(count, 3);
    assert_near(spool_figures(rig->spool).refused_bytes, 0);
}

static void files_of_a_newer_version_are_left_alone(void **state)
{
    struct rig *rig = *state;
    g_autofree char *path = g_build_filename(rig->folder, "0000000000000001.ends.v2", NULL);
    g_file_set_contents(path, "later", -1, NULL);
    reopen(rig);
    add(rig, MESSAGE_ENDS, 1);
    drain(rig);
    assert_int_equal(size_on_disk(rig), strlen("later"));
    assert_contains(rig->log->str, "newer jobgauge");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_end_is_lost_through_restarts_and_lost_answers),
        TEST(the_oldest_go_first_and_are_counted),
        TEST(a_sample_larger_than_the_spool_still_goes_out),
        TEST(timelines_are_thinned_evenly_and_each_agents_totals_stay),
        TEST(an_agents_last_sample_outlasts_all_others_and_goes_only_as_an_end_does),
        TEST(damage_costs_only_the_message_that_it_hits),
        TEST(what_the_disk_refuses_waits_in_memory_and_is_written_later),
        TEST(refused_ends_come_back_one_by_one_at_the_next_start),
        TEST(files_of_a_newer_version_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
