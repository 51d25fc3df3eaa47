/* Real readers and a real writer on SQLite, with tasks that last until the test lets them end. */
#include "unit.h"

#include <glib/gstdio.h>

#include "hub/readers.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"

#define FLOOD 300

#define TURN_UNTIL(condition)                                                                      \
    for (double end_ = clock_steady() + 60; !(condition); turn())                                  \
        if (clock_steady() > end_)                                                                 \
    fail_msg("gave up waiting for %s", #condition)

struct probe {
    enum { SMALL_STATEMENTS, ONE_STATEMENT, MANY_ROWS } kind;
    _Atomic bool may_end;
    _Atomic unsigned starts;
    bool abandoned;
    unsigned place; /* in the order of ending, from 1 */
    char error[200];
};

static struct {
    event_base *base;
    struct options options;
    struct readers *readers;
    struct writer *writer;
    struct probe flood[FLOOD], others[4];
    unsigned ended, warnings;
} rig;

static void turn(void)
{
    event_base_loop(rig.base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
    g_usleep(200);
}

#define ENDLESS "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "

static bool keep_reading(store_t *store, void *data, GError **error G_GNUC_UNUSED)
{
    struct probe *probe = data;
    store_get_number(store, "version");
    probe->starts++;
    if (probe->kind == ONE_STATEMENT)
        sql_run(store->db, ENDLESS "SELECT i FROM n WHERE i < $1", sql_integer(0));
    g_autoptr(sql_rows) rows = probe->kind == MANY_ROWS
                                   ? sql_query_with(store->db, ENDLESS "SELECT i FROM n", NULL, 0)
                                   : NULL;
    while (!probe->may_end && (rows ? sql_next(rows) : store_get_number(store, "version") > 0))
        g_usleep(1000);
    return true;
}

static void note_end(void *data, const GError *error)
{
    struct probe *probe = data;
    probe->place = ++rig.ended;
    g_strlcpy(probe->error, error ? error->message : "", sizeof probe->error);
}

static bool is_abandoned(void *data)
{
    return ((struct probe *)data)->abandoned;
}

static const struct reading_type query = { LANE_QUERY, { keep_reading, note_end }, is_abandoned };
static const struct reading_type identification = { LANE_IDENTIFY,
                                                    { keep_reading, note_end },
                                                    is_abandoned };

static bool ask(const char *origin, const char *name, struct probe *probe)
{
    return readers_submit_for(rig.readers, (struct caller){ origin, name }, &query, probe, NULL);
}

static void assert_answered(const char *origin, const char *name)
{
    struct probe *probe = memset(&rig.others[3], 0, sizeof *probe);
    probe->may_end = true;
    assert_true(ask(origin, name, probe));
    TURN_UNTIL(probe->place);
    assert_string_equal(probe->error, "");
}

static unsigned flood_starts(void)
{
    unsigned starts = 0;
    for (int i = 0; i < FLOOD; i++)
        starts += rig.flood[i].starts;
    return starts;
}

static void count_warning(const char *message G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    rig.warnings++;
}

static int set_up(void **state G_GNUC_UNUSED)
{
    memset(&rig, 0, sizeof rig);
    rig.base = loop_new();
    rig.options.hub = (struct hub_options){ .data = g_dir_make_tmp(NULL, NULL),
                                            .time_zone = "UTC",
                                            .query_deadline = 3600 };
    rig.writer = writer_new(rig.base, &rig.options, NULL);
    rig.readers = readers_new(rig.base, &rig.options);
    readers_make_way_for(rig.readers, rig.writer);
    log_redirect_warnings(count_warning, NULL);
    return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
    readers_interrupt(rig.readers);
    TURN_UNTIL(!readers_waiting(rig.readers) && !writer_waiting(rig.writer));
    readers_free(rig.readers);
    writer_free(rig.writer);
    event_base_free(rig.base);
    g_autofree char *folder = rig.options.hub.data;
    g_autofree char *file = g_build_filename(folder, "jobgauge.db", NULL);
    return g_remove(file) || g_rmdir(folder);
}

static void two_busy_users_leave_a_reader_for_a_third(void **state G_GNUC_UNUSED)
{
    for (int i = 0; i < FLOOD - 10; i++)
        assert_int_equal(ask("alice", NULL, &rig.flood[i]), i < 256);
    for (int i = FLOOD - 10; i < FLOOD; i++)
        assert_true(ask("bob", NULL, &rig.flood[i]));
    TURN_UNTIL(flood_starts() == 3);
    assert_answered("carol", NULL);
    assert_int_equal(flood_starts(), 3);
}

static void made_up_names_do_not_take_the_last_reader(void **state G_GNUC_UNUSED)
{
    for (int i = 0; i < FLOOD; i++) {
        g_autofree char *name = g_strdup_printf("%d", i);
        assert_true(ask("10.0.0.1", name, &rig.flood[i]));
    }
    TURN_UNTIL(flood_starts() == 3);
    assert_answered("10.0.0.2", NULL);
    assert_int_equal(flood_starts(), 3);
}

static void with_all_readers_busy_a_newcomer_is_next(void **state G_GNUC_UNUSED)
{
    static const char *const users[] = { "alice", "bob", "carol", "dave" };
    for (int i = 0; i < FLOOD; i++)
        assert_true(ask(users[i % 4], NULL, &rig.flood[i]));
    TURN_UNTIL(flood_starts() == 4);

    struct probe *own = &rig.others[0], *identifying = &rig.others[1], *late = &rig.others[2];
    own->may_end = identifying->may_end = true;
    readers_submit(rig.readers, &query.task, own);
    readers_submit_for(rig.readers, (struct caller){ "alice", NULL }, &identification, identifying,
                       NULL);
    TURN_UNTIL(own->place && identifying->place);

    /* Alice has waited longer, so she gets one more turn, but not two. */
    assert_true(ask("erin", NULL, late));
    for (int i = 0; i < FLOOD; i += 4)
        rig.flood[i].may_end = true;
    TURN_UNTIL(late->starts);
    assert_int_equal(flood_starts(), 5);
}

static void submit_each_kind(void)
{
    for (int i = 0; i < 30; i++) {
        rig.flood[i].kind = i % 3;
        assert_true(ask(i < 2 ? "alice" : "bob", NULL, &rig.flood[i]));
    }
    TURN_UNTIL(flood_starts() == 3);
}

static void abandoned_work_is_dropped_waiting_or_running(void **state G_GNUC_UNUSED)
{
    submit_each_kind();
    for (int i = 3; i < 30; i++)
        rig.flood[i].abandoned = true;
    TURN_UNTIL(rig.ended == 27);
    for (int i = 0; i < 3; i++)
        rig.flood[i].abandoned = true;
    TURN_UNTIL(rig.ended == 30);
    assert_int_equal(flood_starts(), 3);
    for (int i = 0; i < 30; i++)
        assert_contains(rig.flood[i].error, "dropped");
    assert_answered("alice", NULL);
}

static void the_deadline_ends_every_query_but_no_task_of_the_hub(void **state G_GNUC_UNUSED)
{
    struct probe *own = &rig.others[0];
    readers_submit(rig.readers, &query.task, own);
    submit_each_kind();
    rig.options.hub.query_deadline = 0.1;
    TURN_UNTIL(rig.ended == 30);
    for (int i = 0; i < 30; i++)
        assert_contains(rig.flood[i].error, "--query-deadline");
    own->may_end = true;
    TURN_UNTIL(own->place);
    assert_string_equal(own->error, "");
}

static bool write_past_the_limit(store_t *store, void *data G_GNUC_UNUSED,
                                 GError **error G_GNUC_UNUSED)
{
    sql_script(store->db, "CREATE TABLE bulk AS SELECT zeroblob(" G_STRINGIFY(SQL_LOG_LIMIT) ")");
    return true;
}

static void fill_log(void)
{
    static const struct store_task_type type = { write_past_the_limit, NULL };
    writer_submit(rig.writer, &type, NULL);
    TURN_UNTIL(!writer_waiting(rig.writer));
}

static int64_t log_size(void)
{
    g_autofree char *file = g_build_filename(rig.options.hub.data, "jobgauge.db-wal", NULL);
    GStatBuf status;
    assert_int_equal(g_stat(file, &status), 0);
    return status.st_size;
}

static void the_log_is_emptied_although_queries_overlap(void **state G_GNUC_UNUSED)
{
    struct probe *old = &rig.flood[0], *young = &rig.flood[1], *marker = &rig.flood[2];
    assert_true(ask("alice", NULL, old));
    TURN_UNTIL(old->starts);
    fill_log();
    /* Once this has been dropped, the readers have also looked at the log. */
    marker->abandoned = true;
    assert_true(ask("alice", NULL, marker));
    TURN_UNTIL(marker->place);

    assert_true(ask("bob", NULL, young));
    TURN_UNTIL(young->starts);
    assert_answered("carol", NULL);
    assert_true(log_size() > SQL_LOG_LIMIT);
    old->may_end = true;
    TURN_UNTIL(young->starts == 2);
    assert_int_equal(log_size(), 0);
    young->may_end = true;
    TURN_UNTIL(young->place);
    assert_string_equal(young->error, "");
    assert_string_equal(old->error, "");
    assert_int_equal(old->starts, 1);
}

static void a_backup_that_holds_the_log_stops_nobody(void **state G_GNUC_UNUSED)
{
    g_autofree char *file = g_build_filename(rig.options.hub.data, "jobgauge.db", NULL);
    g_autoptr(sql_t) backup = sqlite_open(file, NULL);
    sql_script(backup, "BEGIN; SELECT * FROM meta");
    fill_log();
    assert_answered("alice", NULL);
    TURN_UNTIL(rig.warnings == 1);
    assert_false(writer_log_is_long(rig.writer));
    assert_answered("alice", NULL);
}

static bool write_little(store_t *store, void *data G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    store_set_number(store, "probe", 1);
    return true;
}

static void a_users_writes_do_not_queue_ahead_of_agents_or_others(void **state G_GNUC_UNUSED)
{
    static const struct store_task_type type = { write_little, note_end };
    struct probe *agent = &rig.others[0], *bob = &rig.others[1];
    for (int i = 0; i < 40; i++)
        assert_true(writer_submit_for(rig.writer, (struct caller){ "alice", NULL }, &type,
                                      &rig.flood[i], NULL));
    writer_submit(rig.writer, &type, agent);
    assert_true(writer_submit_for(rig.writer, (struct caller){ "bob", NULL }, &type, bob, NULL));
    TURN_UNTIL(rig.ended == 42);
    assert_int_equal(agent->place, 9);
    assert_int_equal(bob->place, 10);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(two_busy_users_leave_a_reader_for_a_third),
        TEST(made_up_names_do_not_take_the_last_reader),
        TEST(with_all_readers_busy_a_newcomer_is_next),
        TEST(abandoned_work_is_dropped_waiting_or_running),
        TEST(the_deadline_ends_every_query_but_no_task_of_the_hub),
        TEST(the_log_is_emptied_although_queries_overlap),
        TEST(a_backup_that_holds_the_log_stops_nobody),
        TEST(a_users_writes_do_not_queue_ahead_of_agents_or_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
