#include "cli/top/view.h"

#include <string.h>

#include "cli/top/gpu_panel.h"
#include "cli/top/node_panel.h"
#include "cli/top/screen.h"

/* Shorter screens drop the empty rows between panels, and then the node's panel. */
#define HEIGHT_FOR_GAPS 20
#define HEIGHT_FOR_NODE 9
#define HELP_TERM_WIDTH 16
#define BEYOND_ALL_JOBS (1 << 24)

static const char order_keys[ORDER_COUNT] = {
    [ORDER_CPU] = 'c',  [ORDER_MEMORY] = 'm', [ORDER_GPU] = 'g',
    [ORDER_TIME] = 't', [ORDER_USER] = 'o',   [ORDER_ID] = 'i',
};

/* A term with no meaning is a heading. */
static const struct {
    const char *term, *meaning;
} help[] = {
    { "KEYS", NULL },
    { "c m g t o i", "Sort by CPU, memory, GPU, time, owner or id" },
    { "s Left Right", "Sort by the next or the previous of these" },
    { "r", "Reverse the order" },
    { "u", "Show one user's jobs" },
    { "a", "Show all users' jobs" },
    { "Up Down k j", "Scroll; also PgUp, PgDn, Space, Home and End" },
    { "q", "Quit" },
    { "", "" },
    { "COLUMNS AND MARKS", NULL },
    { "BUSY/CPUS", "CPUs that the job keeps busy, of those that it holds" },
    { "MEMORY/LIMIT", "Memory that it needs, without droppable cache, of its limit" },
    { "GPU", "Its own utilization, as a mean over its GPUs" },
    { "idle", "A GPU is held and does nothing; idle:1/4 is one of four" },
    { "trespass, !", "A job uses a GPU that it does not hold" },
    { "oom", "A process of the job was killed for lack of memory" },
    { "-", "Not known; \"jobgauge doctor\" says why" },
};

static void draw_help(struct canvas *canvas)
{
    for (size_t i = 0; i < G_N_ELEMENTS(help) && canvas->row < canvas->height - 1; i++) {
        if (help[i].meaning) {
            canvas_field(canvas, STYLE_STRONG, help[i].term, HELP_TERM_WIDTH, ALIGN_LEFT);
            canvas_field(canvas, STYLE_PLAIN, help[i].meaning, canvas_room(canvas), ALIGN_LEFT);
        } else {
            canvas_field(canvas, STYLE_HEADING, help[i].term, canvas->width, ALIGN_LEFT);
        }
        canvas_next_row(canvas);
    }
    canvas_move(canvas, canvas->height - 1, 0);
    canvas_write(canvas, STYLE_FAINT, "q quits; any other key goes back.");
}

static void draw_hint(struct canvas *canvas, int reserved, char key, const char *meaning,
                      const char *value)
{
    if (width_of(meaning) + 2 > canvas_room(canvas) - reserved)
        return;
    canvas_write(canvas, STYLE_STRONG, "%c", key);
    canvas_write(canvas, STYLE_FAINT, " %s", meaning);
    canvas_write(canvas, STYLE_PLAIN, "%s  ", value);
}

static void draw_footer(const struct top_view *view, int jobs, struct canvas *canvas)
{
    if (view->mode == TOP_ASKING_USER) {
        canvas_write(canvas, STYLE_STRONG, "User (empty for all): ");
        canvas_write(canvas, STYLE_PLAIN, "%s", view->typed);
        canvas_write(canvas, STYLE_HEADING, " ");
        return;
    }
    g_autofree char *place =
        g_strdup_printf("%d-%d of %d", view->first + 1, MIN(view->first + view->page, jobs), jobs);
    int reserved = jobs > view->page && view->page > 0 ? width_of(place) + 1 : 0;
    const struct job_choice *choice = &view->choice;
    draw_hint(canvas, 0, 'q', "quit", "");
    draw_hint(canvas, reserved, '?', "help", "");
    draw_hint(canvas, reserved, 'u', "user: ", *choice->user ? choice->user : "all");
    draw_hint(canvas, reserved, 's', "sort: ", job_order_name(choice->order));
    draw_hint(canvas, reserved, 'r', choice->reversed ? "reversed" : "reverse", "");
    if (reserved > 0 && canvas_room(canvas) >= width_of(place))
        canvas_field(canvas, STYLE_PLAIN, place, canvas_room(canvas), ALIGN_RIGHT);
}

/* Fills the rows above bottom, and returns how many jobs there are to show. */
static int draw_jobs(struct top_view *view, const struct snapshot *snapshot, int bottom,
                     struct canvas *canvas)
{
    g_autoptr(GArray) rows = job_table_rows(snapshot, &view->choice);
    view->page = MAX(bottom - canvas->row - 1, 0);
    view->first = MAX(MIN(view->first, (int)rows->len - view->page), 0);
    if (rows->len == 0) {
        g_auto(GStrv) lines = job_table_excuse(snapshot, &view->choice);
        for (char **line = lines; *line && canvas->row < bottom; line++) {
            canvas_field(canvas, STYLE_PLAIN, *line, canvas->width, ALIGN_LEFT);
            canvas_next_row(canvas);
        }
    } else if (view->page > 0) {
        struct grid grid = job_table_grid(rows, &view->choice);
        grid_draw(&grid, (unsigned)view->first, (unsigned)view->page, canvas);
    }
    return (int)rows->len;
}

void top_view_draw(struct top_view *view, const struct snapshot *snapshot, const char *warning,
                   struct canvas *canvas)
{
    if (view->mode == TOP_HELP) {
        draw_help(canvas);
        return;
    }
    int gap = canvas->height >= HEIGHT_FOR_GAPS, footer = canvas->height - 1;
    if (canvas->height >= HEIGHT_FOR_NODE) {
        node_panel_draw(snapshot, canvas);
        canvas->row += gap;
        int before = canvas->row;
        gpu_panel_draw(snapshot, (footer - canvas->row - gap) / 2, canvas);
        canvas->row += canvas->row > before ? gap : 0;
    }
    int jobs = draw_jobs(view, snapshot, warning ? footer - 1 : footer, canvas);
    if (warning) {
        canvas_move(canvas, footer - 1, 0);
        canvas_field(canvas, STYLE_WARNING, warning, canvas->width, ALIGN_LEFT);
    }
    canvas_move(canvas, footer, 0);
    draw_footer(view, jobs, canvas);
}

static void choose_user(struct top_view *view, const char *user)
{
    g_strlcpy(view->choice.user, user, sizeof view->choice.user);
    view->first = 0;
}

static void choose_order(struct top_view *view, unsigned order, bool reversed)
{
    view->choice.order = order % ORDER_COUNT;
    view->choice.reversed = reversed;
    view->first = 0;
}

static void type_user(struct top_view *view, int key)
{
    size_t length = strlen(view->typed);
    if (key == PRESSED_ENTER)
        choose_user(view, g_strstrip(view->typed));
    if (key == PRESSED_ENTER || key == PRESSED_ESCAPE) {
        view->mode = TOP_JOBS;
    } else if (key == PRESSED_BACKSPACE) {
        *(g_utf8_find_prev_char(view->typed, view->typed + length) ?: view->typed) = '\0';
    } else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < sizeof view->typed) {
        view->typed[length] = (char)key;
        view->typed[length + 1] = '\0';
    }
}

static int rows_scrolled(int key, int page)
{
    switch (key) {
    case PRESSED_UP:
    case 'k':
        return -1;
    case PRESSED_DOWN:
    case 'j':
        return 1;
    case PRESSED_PAGE_UP:
        return -page;
    case PRESSED_PAGE_DOWN:
    case ' ':
        return page;
    case PRESSED_HOME:
        return -BEYOND_ALL_JOBS;
    case PRESSED_END:
        return BEYOND_ALL_JOBS;
    default:
        return 0;
    }
}

static void obey(struct top_view *view, int key)
{
    const struct job_choice *choice = &view->choice;
    for (unsigned order = 0; order < ORDER_COUNT; order++)
        if (key == order_keys[order])
            choose_order(view, order, false);
    switch (key) {
    case 's':
    case PRESSED_RIGHT:
        choose_order(view, choice->order + 1, false);
        break;
    case PRESSED_LEFT:
        choose_order(view, choice->order + ORDER_COUNT - 1, false);
        break;
    case 'r':
        choose_order(view, choice->order, !choice->reversed);
        break;
    case 'u':
        view->mode = TOP_ASKING_USER;
        view->typed[0] = '\0';
        break;
    case 'a':
        choose_user(view, "");
        break;
    case '?':
    case 'h':
        view->mode = TOP_HELP;
        break;
    default:
        view->first += rows_scrolled(key, view->page);
        view->first = CLAMP(view->first, 0, BEYOND_ALL_JOBS);
    }
}

bool top_view_press(struct top_view *view, int key)
{
    if (key == PRESSED_OTHER)
        return true;
    if (view->mode == TOP_ASKING_USER)
        type_user(view, key);
    else if (key == 'q' || key == 'Q')
        return false;
    else if (view->mode == TOP_HELP)
        view->mode = TOP_JOBS;
    else
        obey(view, key);
    return true;
}
