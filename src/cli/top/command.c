/* "jobgauge top": shows the jobs of a node or the cluster, live on a terminal or else once. */
#include "cli/commands.h"

#include <signal.h>
#include <unistd.h>

#include "cli/cluster.h"
#include "cli/top/screen.h"
#include "cli/top/view.h"
#include "node/sampler.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/period.h"
#include "util/program.h"

/* CPU use is the difference of two samples, so the second follows the first this soon. */
#define SECOND_SAMPLE_SECONDS 0.5
/* Names, GPUs and warnings arrive between samples; this is how often the screen looks for them. */
#define GLANCE_SECONDS 0.25
#define WARNING_SECONDS 15
#define WARNINGS_KEPT 20

static const struct sampler_config config = { .sources = SOURCE_JOBS | SOURCE_HOST | SOURCE_GPUS };

struct top {
    event_base *base;
    const struct options *options;
    sampler *sampler;         /* for this node, */
    struct snapshot *cluster; /* or else what the hub said last */
    struct terminal *terminal;
    struct top_view view;
    uint64_t generation_drawn;
    char *warning_drawn;

    GMutex lock; /* guards the warnings, which any thread may add */
    GQueue warnings;
    double warned_at;
};

static void keep_warning(const char *message, void *data)
{
    struct top *top = data;
    g_mutex_lock(&top->lock);
    g_queue_push_tail(&top->warnings, g_strdup(message));
    if (top->warnings.length > WARNINGS_KEPT)
        g_free(g_queue_pop_head(&top->warnings));
    top->warned_at = clock_steady();
    g_mutex_unlock(&top->lock);
}

static char *recent_warning(struct top *top)
{
    g_mutex_lock(&top->lock);
    bool recent = clock_steady() - top->warned_at < WARNING_SECONDS;
    char *warning = recent ? g_strdup(g_queue_peek_tail(&top->warnings)) : NULL;
    g_mutex_unlock(&top->lock);
    return warning;
}

/* The status line shows only the start of a warning, so all are printed in full on exit. */
static void repeat_warnings(struct top *top)
{
    for (char *warning; (warning = g_queue_pop_head(&top->warnings)); g_free(warning))
        log_warning("%s", warning);
}

static const struct snapshot *latest(const struct top *top)
{
    return top->cluster ?: sampler_snapshot(top->sampler, G_MAXDOUBLE);
}

static void draw(void *data)
{
    struct top *top = data;
    const struct snapshot *snapshot = latest(top);
    top->generation_drawn = snapshot->generation;
    g_free(top->warning_drawn);
    top->warning_drawn = recent_warning(top);

    struct canvas canvas;
    screen_canvas(&canvas);
    top_view_draw(&top->view, snapshot, top->warning_drawn, &canvas);
    screen_show(top->terminal, &canvas);
    canvas_clear(&canvas);
}

static void draw_if_changed(int64_t number G_GNUC_UNUSED, void *data)
{
    struct top *top = data;
    g_autofree char *warning = recent_warning(top);
    if (latest(top)->generation != top->generation_drawn ||
        g_strcmp0(warning, top->warning_drawn) != 0)
        draw(top);
}

static void on_keys(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct top *top = data;
    bool going_on = !screen_has_hung_up();
    for (int key; going_on && (key = screen_key()) != PRESSED_NOTHING;)
        going_on = top_view_press(&top->view, key);
    if (going_on)
        draw(top);
    else
        event_base_loopbreak(top->base);
}

static void on_signal(evutil_socket_t number, short what G_GNUC_UNUSED, void *data)
{
    struct top *top = data;
    if (number == SIGWINCH)
        draw(top);
    else
        event_base_loopbreak(top->base);
}

static void take_second_sample(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                               void *data)
{
    struct top *top = data;
    sampler_tick(top->sampler, SOURCES_ALL);
    draw(top);
}

static void ask_hub(int64_t number G_GNUC_UNUSED, void *data)
{
    struct top *top = data;
    g_autoptr(GError) error = NULL;
    struct snapshot *fresh = cluster_snapshot(top->options, &error);
    if (fresh) {
        cluster_snapshot_free(top->cluster);
        top->cluster = fresh;
    } else {
        log_warning("%s", error->message);
    }
    draw(top);
}

static void run_screen(struct top *top, double interval)
{
    struct event *second_sample = evtimer_new(top->base, take_second_sample, top);
    if (top->sampler && interval > 2 * SECOND_SAMPLE_SECONDS)
        loop_arm(second_sample, SECOND_SAMPLE_SECONDS);
    struct event *events[] = {
        event_new(top->base, STDIN_FILENO, EV_READ | EV_PERSIST, on_keys, top),
        evsignal_new(top->base, SIGWINCH, on_signal, top),
        evsignal_new(top->base, SIGHUP, on_signal, top),
        evsignal_new(top->base, SIGQUIT, on_signal, top),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
        event_add(events[i], NULL);
    struct period_timer *glance = period_timer_new(top->base, GLANCE_SECONDS, draw_if_changed, top);
    struct period_timer *asking =
        top->sampler ? NULL : period_timer_new(top->base, interval, ask_hub, top);
    if (top->sampler)
        sampler_start(top->sampler, draw, top);

    draw(top);
    loop_run(top->base);

    period_timer_free(glance);
    period_timer_free(asking);
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
        event_free(events[i]);
    event_free(second_sample);
}

static bool show_live(struct top *top, const struct options *options, GError **error)
{
    g_mutex_init(&top->lock);
    log_redirect_warnings(keep_warning, top);
    bool started = top->cluster || (top->sampler = sampler_new(top->base, options, config, error));
    if (started)
        run_screen(top, options->interval);
    screen_close(top->terminal);
    log_redirect_warnings(NULL, NULL);
    repeat_warnings(top);
    g_clear_pointer(&top->sampler, sampler_free);
    g_free(top->warning_drawn);
    g_mutex_clear(&top->lock);
    return started;
}

static bool print_table(const struct snapshot *snapshot, const struct job_choice *choice,
                        GError **error)
{
    g_autoptr(GArray) rows = job_table_rows(snapshot, choice);
    struct grid grid = job_table_grid(rows, choice);
    g_autoptr(GString) out = g_string_new(NULL);
    grid_write(&grid, out);
    if (!program_print_local(out, error))
        return false;
    if (rows->len == 0) {
        g_auto(GStrv) excuse = job_table_excuse(snapshot, choice);
        log_info("%s %s", excuse[0], excuse[1]);
    }
    return true;
}

static bool print_once(event_base *base, const struct job_choice *choice,
                       const struct options *options, GError **error)
{
    g_autoptr(sampler) node = sampler_new(base, options, config, error);
    if (!node)
        return false;
    sampler_settle(node);
    struct timeval pause = clock_timeval(SECOND_SAMPLE_SECONDS);
    event_base_loopexit(base, &pause);
    event_base_dispatch(base);
    sampler_tick(node, SOURCES_ALL);
    return print_table(sampler_snapshot(node, G_MAXDOUBLE), choice, error);
}

bool command_top(const struct options *options, GError **error)
{
    g_autoptr(event_base) base = loop_new();
    struct top top = { .base = base,
                       .options = options,
                       .view.choice.order = job_order_named(options->sort) };
    g_strlcpy(top.view.choice.user, options->user ?: "", sizeof top.view.choice.user);
    if (uplink_is_set(&options->uplink) && !(top.cluster = cluster_snapshot(options, error)))
        return false;
    top.terminal = screen_open();
    bool done = top.terminal  ? show_live(&top, options, error)
                : top.cluster ? print_table(top.cluster, &top.view.choice, error)
                              : print_once(base, &top.view.choice, options, error);
    cluster_snapshot_free(top.cluster);
    return done;
}
