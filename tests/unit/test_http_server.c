/* The server and its clients share one thread: a client that waits turns the server's loop. */
#include "unit.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/http/server.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"

#define BIG (16 << 20) /* more than the kernel buffers */
#define GET(path) "GET " path " HTTP/1.1\r\nHost: test\r\n\r\n"

#define TURN_UNTIL(condition)                                                                      \
    for (double end_ = clock_steady() + 30; !(condition); turn())                                  \
        if (clock_steady() > end_)                                                                 \
    fail_msg("gave up waiting for %s", #condition)

static struct {
    event_base *base;
    http_server *server;
    struct http_server_config config;
    GBytes *big;
    GQueue deferred;
    GArray *clients;
    GString *reply;
    unsigned handled, warnings;
} rig;

static void turn(void)
{
    event_base_loop(rig.base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
    g_usleep(50);
}

static void turn_for(double seconds)
{
    double end = clock_steady() + seconds;
    TURN_UNTIL(clock_steady() > end);
}

static void handle(struct http_request *request, void *data G_GNUC_UNUSED)
{
    const char *path = http_request_path(request);
    rig.handled++;
    if (strcmp(path, "/later") == 0) {
        g_queue_push_tail(&rig.deferred, request);
    } else if (strcmp(path, "/big") == 0) {
        http_reply(request, 200, "text/plain", rig.big);
    } else if (strcmp(path, "/token") == 0) {
        http_reply_text(request, http_request_has_token(request, "secret") ? 200 : 401, "token");
    } else {
        g_autoptr(GBytes) body = http_request_body(request);
        const char *word = http_request_parameter(request, "word");
        http_reply_text(request, 200, "method %d path %s word %s body %zu peer %s",
                        http_request_method(request), path, word ? word : "-",
                        g_bytes_get_size(body), http_request_peer(request));
    }
}

static void count_warning(const char *message G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    rig.warnings++;
}

static int set_up(void **state G_GNUC_UNUSED)
{
    memset(&rig, 0, sizeof rig);
    rig.base = loop_new();
    rig.big = g_bytes_new_take(g_strnfill(BIG, 'x'), BIG);
    rig.clients = g_array_new(FALSE, FALSE, sizeof(int));
    rig.reply = g_string_new("");
    rig.config = (struct http_server_config){ .listen = "127.0.0.1:0",
                                              .max_connections = 200,
                                              .max_body = 100000,
                                              .body_budget = 250000,
                                              .reply_budget = BIG + BIG / 2,
                                              .idle_seconds = 60,
                                              .request_seconds = 60 };
    log_redirect_warnings(count_warning, NULL);
    return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
    http_server_free(rig.server);
    event_base_free(rig.base);
    for (unsigned i = 0; i < rig.clients->len; i++)
        close(g_array_index(rig.clients, int, i));
    g_array_unref(rig.clients);
    g_bytes_unref(rig.big);
    g_string_free(rig.reply, TRUE);
    return 0;
}

static void start(void)
{
    rig.server = http_server_new(rig.base, &rig.config, handle, NULL, NULL);
    assert_non_null(rig.server);
}

static int dial(void)
{
    const char *port = strrchr(http_server_url(rig.server), ':') + 1;
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons(strtoul(port, NULL, 10)),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    g_array_append_val(rig.clients, fd);
    return fd;
}

static bool push(int fd, const char **rest, const char *end)
{
    ssize_t sent = send(fd, *rest, end - *rest, MSG_DONTWAIT);
    assert_true(sent >= 0 || errno == EAGAIN);
    *rest += MAX(sent, 0);
    return *rest == end;
}

static int say(int fd, const char *text)
{
    const char *end = text + strlen(text);
    TURN_UNTIL(push(fd, &text, end));
    return fd;
}

static int post(const char *path, size_t declared, size_t sent)
{
    g_autofree char *body = g_strnfill(sent, 'b');
    g_autofree char *text =
        g_strdup_printf("POST %s HTTP/1.1\r\nContent-Length: %zu\r\n\r\n%s", path, declared, body);
    return say(dial(), text);
}

/* Adds what has arrived to rig.reply. True once the server has closed. */
static bool pull(int fd)
{
    char bytes[1 << 16];
    ssize_t size = 0;
    while ((size = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT)) > 0)
        g_string_append_len(rig.reply, bytes, size);
    return size == 0 || errno != EAGAIN;
}

static bool reply_is_whole(void)
{
    const char *body = strstr(rig.reply->str, "\r\n\r\n");
    const char *length = strstr(rig.reply->str, "Content-Length: ");
    return body && length &&
           rig.reply->len >= body + 4 - rig.reply->str + strtoul(length + 16, NULL, 10);
}

static const char *hear(int fd)
{
    g_string_truncate(rig.reply, 0);
    TURN_UNTIL(pull(fd) || reply_is_whole());
    return rig.reply->str;
}

static const char *hear_all(int fd)
{
    g_string_truncate(rig.reply, 0);
    TURN_UNTIL(pull(fd));
    return rig.reply->str;
}

static void expect(int fd, const char *status, const char *words)
{
    const char *reply = hear(fd);
    if (rig.reply->len < 12 || strncmp(reply + 9, status, 3) != 0 || !strstr(reply, words))
        fail_msg("expected %s and \"%s\", got: %.400s", status, words, reply);
}

static bool has_news(int fd)
{
    char byte = 0;
    return recv(fd, &byte, 1, MSG_DONTWAIT | MSG_PEEK) >= 0;
}

static void requests_reach_the_handler(void **state G_GNUC_UNUSED)
{
    start();
    int fd = say(dial(), GET("/a%2Fb?word=x%20y%0Az"));
    expect(fd, "200", "method 0 path /a%2Fb word x y z body 0 peer 127.0.0.1\n");
    assert_contains(rig.reply->str, "X-Content-Type-Options: nosniff\r\n");
    expect(say(fd, "DELETE / HTTP/1.1\r\n\r\n"), "200", "method 2");
    expect(say(fd, GET("/x?=&&")), "400", "name=value");
    expect(post("/", 100000, 100000), "200", "method 1 path / word - body 100000");
    expect(say(dial(), "nonsense\r\n\r\n"), "400", "");
}

static void head_has_a_length_and_no_body(void **state G_GNUC_UNUSED)
{
    start();
    const char *reply = hear_all(say(dial(), "HEAD /big HTTP/1.1\r\nConnection: close\r\n\r\n"));
    assert_contains(reply, "Content-Length: 16777216\r\n");
    assert_true(g_str_has_suffix(reply, "\r\n\r\n"));
}

static void only_the_whole_token_passes(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        { "Bearer secret", "200" },  { "bearer  secret", "200" }, { "Bearer secre", "401" },
        { "Bearer secrets", "401" }, { "Bearer ", "401" },        { "Basic secret", "401" },
    };
    start();
    expect(say(dial(), GET("/token")), "401", "");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text =
            g_strdup_printf("GET /token HTTP/1.1\r\nAuthorization: %s\r\n\r\n", cases[i][0]);
        expect(say(dial(), text), cases[i][1], "");
    }
}

static int say_head_of(int fd, size_t size)
{
    g_autofree char *filler = g_strnfill(size - strlen("GET / HTTP/1.1\r\nA: \r\n\r\n"), 'a');
    g_autofree char *text = g_strdup_printf("GET / HTTP/1.1\r\nA: %s\r\n\r\n", filler);
    return say(fd, text);
}

static void headers_are_limited(void **state G_GNUC_UNUSED)
{
    start();
    int fd = dial();
    expect(say_head_of(fd, HTTP_HEADER_LIMIT), "200", "");
    expect(say_head_of(fd, HTTP_HEADER_LIMIT), "200", "");
    expect(say_head_of(fd, HTTP_HEADER_LIMIT + 1), "431", "16 KiB");
    expect(say_head_of(dial(), 1 << 20), "431", "16 KiB");

    g_autoptr(GString) many = g_string_new("GET / HTTP/1.1\r\n");
    for (int i = 0; i < 1000; i++)
        g_string_append(many, "a:\n");
    expect(say(dial(), many->str), "431", "200 lines");
}

static void bodies_are_limited(void **state G_GNUC_UNUSED)
{
    start();
    expect(post("/", 100001, 0), "413", "100000 bytes");
    expect(post("/", 1 << 20, 1 << 20), "413", "100000 bytes");
    g_autofree char *endless_size = g_strnfill(240000, '0');
    int fd = say(dial(), "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
    expect(say(fd, endless_size), "413", "100000 bytes");
    assert_int_equal(rig.handled, 0);
}

static void unfinished_bodies_share_a_budget(void **state G_GNUC_UNUSED)
{
    start();
    int fds[] = { post("/", 100000, 99999), post("/", 100000, 99999), post("/", 100000, 99999) };
    TURN_UNTIL(has_news(fds[0]) || has_news(fds[1]) || has_news(fds[2]));
    int refused = 0;
    for (int i = 0; i < 3; i++) {
        if (has_news(fds[i])) {
            expect(fds[i], "503", "250000 bytes");
            refused++;
        } else {
            expect(say(fds[i], "b"), "200", "body 100000");
        }
    }
    assert_int_equal(refused, 1);
}

static void unanswered_bodies_stay_in_the_budget(void **state G_GNUC_UNUSED)
{
    start();
    post("/later", 100000, 100000);
    post("/later", 100000, 100000);
    TURN_UNTIL(rig.deferred.length == 2);
    expect(post("/", 50001, 50001), "503", "bodies");
    expect(say(dial(), GET("/")), "200", "");
    http_reply_text(g_queue_pop_head(&rig.deferred), 200, "done");
    expect(post("/", 100000, 100000), "200", "");
    http_reply_text(g_queue_pop_head(&rig.deferred), 200, "done");
}

static void a_reply_may_come_late_or_find_nobody(void **state G_GNUC_UNUSED)
{
    rig.config.idle_seconds = rig.config.request_seconds = 0.5;
    start();
    int patient = say(dial(), GET("/later"));
    TURN_UNTIL(rig.deferred.length == 1);
    int leaver = post("/later?word=kept", 5, 5);
    TURN_UNTIL(rig.deferred.length == 2);
    /* Disconnecting resets the connection, and leaves the descriptor for tear_down. */
    assert_int_equal(connect(leaver, &(struct sockaddr){ AF_UNSPEC, "" }, sizeof(struct sockaddr)),
                     0);
    turn_for(0.7);

    struct http_request *orphan = g_queue_pop_tail(&rig.deferred);
    g_autoptr(GBytes) body = http_request_body(orphan);
    assert_string_equal(http_request_parameter(orphan, "word"), "kept");
    assert_string_equal(http_request_peer(orphan), "127.0.0.1");
    http_reply(orphan, 200, "text/plain", rig.big);
    assert_memory_equal(g_bytes_get_data(body, NULL), "bbbbb", 5);
    http_reply_text(g_queue_pop_head(&rig.deferred), 200, "at last");
    expect(patient, "200", "at last");
    expect(say(dial(), GET("/big")), "200", "xxx");
}

static void idle_connections_are_closed(void **state G_GNUC_UNUSED)
{
    rig.config.idle_seconds = 0.2;
    start();
    double begin = clock_steady();
    assert_string_equal(hear_all(dial()), "");
    assert_true(clock_steady() - begin >= 0.19);
    assert_contains(hear_all(say(dial(), GET("/"))), "200 OK");
    assert_string_equal(hear_all(say(dial(), "GET / HT")), "");
}

static void a_dripping_request_meets_its_deadline(void **state G_GNUC_UNUSED)
{
    rig.config.request_seconds = 0.2;
    start();
    int fd = say(dial(), "GET /");
    for (int i = 0; i < 1000 && !has_news(fd); i++) {
        say(fd, "a");
        turn_for(0.02);
    }
    expect(fd, "408", "0.2 s");
}

static void busy_connections_are_counted(void **state G_GNUC_UNUSED)
{
    rig.config.max_connections = 3;
    start();
    for (int i = 0; i < 3; i++)
        say(dial(), GET("/later"));
    TURN_UNTIL(rig.deferred.length == 3);
    int burst[100];
    for (int i = 0; i < 100; i++)
        burst[i] = say(dial(), GET("/"));
    for (int i = 0; i < 100; i++)
        expect(burst[i], "503", "the limit is 3");
    assert_int_equal(rig.warnings, 1);
    while (rig.deferred.length > 0)
        http_reply_text(g_queue_pop_head(&rig.deferred), 200, "done");
}

static void idle_connections_give_way(void **state G_GNUC_UNUSED)
{
    rig.config.max_connections = 2;
    start();
    int dripping = say(dial(), "GET /"), silent = dial();
    turn_for(0.05);
    turn_for(1.1);
    expect(say(dial(), GET("/")), "200", "");
    assert_string_equal(hear_all(silent), "");
    expect(say(dripping, " HTTP/1.1\r\n\r\n"), "200", "");
}

static void unread_replies_share_a_budget(void **state G_GNUC_UNUSED)
{
    start();
    int deaf = say(dial(), GET("/later")), second = say(dial(), GET("/later"));
    TURN_UNTIL(rig.deferred.length == 2);
    while (rig.deferred.length > 0)
        http_reply(g_queue_pop_head(&rig.deferred), 200, "text/plain", rig.big);
    expect(second, "503", "too many replies");
    expect(say(second, GET("/")), "200", "");

    turn_for(1.1);
    expect(say(second, GET("/big")), "200", "xxx");
    assert_true(rig.reply->len > BIG);
    hear_all(deaf);
    assert_true(rig.reply->len < BIG);
}

static void pipelined_requests_are_answered_in_order(void **state G_GNUC_UNUSED)
{
    rig.config.max_body = rig.config.body_budget = 0;
    start();
    g_autoptr(GString) requests = g_string_new("");
    for (int i = 0; i < 1000; i++)
        g_string_append_printf(requests, GET("/%d"), i);
    int fd = say(dial(), requests->str);
    shutdown(fd, SHUT_WR);
    const char *rest = hear_all(fd);
    for (int i = 0; i < 1000; i++) {
        g_autofree char *words = g_strdup_printf("path /%d ", i);
        rest = strstr(rest, words);
        assert_non_null(rest);
    }
}

static void a_client_that_never_reads_is_not_read(void **state G_GNUC_UNUSED)
{
    start();
    g_autoptr(GString) requests = g_string_new("");
    for (int i = 0; i < 1000; i++)
        g_string_append(requests, GET("/big"));
    int fd = dial();
    size_t sent = 0;
    for (int refusals = 0; refusals < 200; turn()) {
        size_t at = sent % requests->len;
        ssize_t size = send(fd, requests->str + at, requests->len - at, MSG_DONTWAIT);
        refusals = size < 0 ? refusals + 1 : 0;
        sent += MAX(size, 0);
        assert_true(sent < BIG);
    }
    assert_int_equal(rig.handled, 1);
}

static void accepting_pauses_without_descriptors(void **state G_GNUC_UNUSED)
{
    start();
    int fd = say(dial(), GET("/"));
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, usual.rlim_max });
    int turns = 0;
    for (double end = clock_steady() + 0.6; clock_steady() < end; turns++)
        event_base_loop(rig.base, EVLOOP_ONCE);
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_in_range(turns, 1, 20);
    assert_int_equal(rig.warnings, 1);
    expect(fd, "200", "");
}

static void garbled_requests_leave_it_serving(void **state G_GNUC_UNUSED)
{
    static const char *const seeds[] = {
        GET("/a?word=b") GET("/token"),
        "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 3\r\n\r\nabc",
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n",
        "CONNECT test:1 HTTP/1.1\r\n\r\n",
    };
    start();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < 500; i++) {
        g_autofree char *text = mutated(random, seeds[i % G_N_ELEMENTS(seeds)]);
        int fd = say(dial(), text);
        shutdown(fd, SHUT_WR);
        hear_all(fd);
    }
    expect(post("/", 100000, 100000), "200", "");
}

static void expect_failure(const char *address, const char *words)
{
    g_autoptr(GError) error = NULL;
    rig.config.listen = address;
    assert_null(http_server_new(rig.base, &rig.config, handle, NULL, &error));
    assert_contains(error->message, words);
}

static void bad_settings_are_named(void **state G_GNUC_UNUSED)
{
    static const char *const malformed[] = { "",      "10770",           "127.0.0.1",   "::1:80",
                                             "[::1]", "127.0.0.1:65536", "127.0.0.1:-1" };
    for (size_t i = 0; i < G_N_ELEMENTS(malformed); i++)
        expect_failure(malformed[i], "HOST:PORT");
    rig.config.listen = "127.0.0.1:0";
    start();
    expect_failure(http_server_url(rig.server) + strlen("http://"), "already in use");
    rig.config.tls_cert = "/nonexistent.pem";
    expect_failure("127.0.0.1:0", "both --tls-cert and --tls-key");
    rig.config.tls_key = "/dev/null";
    expect_failure("127.0.0.1:0", "/nonexistent.pem: No such file");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(requests_reach_the_handler),
        TEST(head_has_a_length_and_no_body),
        TEST(only_the_whole_token_passes),
        TEST(headers_are_limited),
        TEST(bodies_are_limited),
        TEST(unfinished_bodies_share_a_budget),
        TEST(unanswered_bodies_stay_in_the_budget),
        TEST(a_reply_may_come_late_or_find_nobody),
        TEST(idle_connections_are_closed),
        TEST(a_dripping_request_meets_its_deadline),
        TEST(busy_connections_are_counted),
        TEST(idle_connections_give_way),
        TEST(unread_replies_share_a_budget),
        TEST(pipelined_requests_are_answered_in_order),
        TEST(a_client_that_never_reads_is_not_read),
        TEST(accepting_pauses_without_descriptors),
        TEST(garbled_requests_leave_it_serving),
        TEST(bad_settings_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
