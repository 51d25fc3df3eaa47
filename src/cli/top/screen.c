#include "cli/top/screen.h"

#include <curses.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <term.h>
#include <unistd.h>

#include "util/log.h"

#define ESCAPE_DELAY_MS 50
#define CONTROL_L 12

struct terminal {
    SCREEN *screen;
    attr_t attributes[STYLE_COUNT];
};

static const struct {
    attr_t without_colour, with_colour;
    short colour; /* COLOR_BLACK for the terminal's own */
} looks[STYLE_COUNT] = {
    [STYLE_FAINT] = { A_DIM, A_DIM },
    [STYLE_STRONG] = { A_BOLD, A_BOLD },
    [STYLE_HEADING] = { A_REVERSE, A_REVERSE },
    [STYLE_CHOSEN] = { A_REVERSE | A_BOLD | A_UNDERLINE, A_REVERSE, COLOR_CYAN },
    [STYLE_GOOD] = { A_NORMAL, A_NORMAL, COLOR_GREEN },
    [STYLE_WARNING] = { A_BOLD, A_BOLD, COLOR_YELLOW },
    [STYLE_ALERT] = { A_BOLD, A_BOLD, COLOR_RED },
};

static void choose_attributes(struct terminal *terminal)
{
    const char *no_colour = g_getenv("NO_COLOR");
    bool colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK;
    short background = colour && use_default_colors() == OK ? -1 : COLOR_BLACK;
    for (int style = 0; style < STYLE_COUNT; style++) {
        terminal->attributes[style] = looks[style].without_colour;
        if (colour && looks[style].colour != COLOR_BLACK) {
            init_pair((short)style, looks[style].colour, background);
            terminal->attributes[style] = looks[style].with_colour | COLOR_PAIR(style);
        }
    }
}

static bool can_move_cursor(const char *type)
{
    int found;
    if (setupterm(type, STDOUT_FILENO, &found) != OK) {
        log_warning("the terminal type \"%s\" is not known here; try TERM=xterm", type);
        return false;
    }
    bool can = tigetstr("cup") != NULL;
    del_curterm(cur_term);
    return can;
}

struct terminal *screen_open(void)
{
    const char *type = g_getenv("TERM");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !type || !can_move_cursor(type))
        return NULL;
    SCREEN *screen = newterm(type, stdout, stdin);
    if (!screen)
        return NULL;
    struct terminal *terminal = g_new(struct terminal, 1);
    terminal->screen = screen;
    choose_attributes(terminal);
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    return terminal;
}

void screen_close(struct terminal *terminal)
{
    endwin();
    delscreen(terminal->screen);
    g_free(terminal);
}

void screen_canvas(struct canvas *canvas)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && is_term_resized(size.ws_row, size.ws_col))
        resizeterm(size.ws_row, size.ws_col);
    canvas_init(canvas, COLS, LINES, g_get_charset(NULL));
}

void screen_show(const struct terminal *terminal, const struct canvas *canvas)
{
    erase();
    for (unsigned i = 0; i < canvas->spans->len; i++) {
        const struct canvas_span *span = &g_array_index(canvas->spans, struct canvas_span, i);
        g_autofree char *ascii = canvas->unicode ? NULL : g_str_to_ascii(span->text, "C");
        attrset(terminal->attributes[span->style]);
        mvaddnstr(span->row, span->column, ascii ?: span->text, ascii ? width_of(span->text) : -1);
    }
    refresh();
}

int screen_key(void)
{
    static const struct {
        int code;
        enum key key;
    } keys[] = {
        { ERR, PRESSED_NOTHING },
        { KEY_UP, PRESSED_UP },
        { KEY_DOWN, PRESSED_DOWN },
        { KEY_LEFT, PRESSED_LEFT },
        { KEY_RIGHT, PRESSED_RIGHT },
        { KEY_PPAGE, PRESSED_PAGE_UP },
        { KEY_NPAGE, PRESSED_PAGE_DOWN },
        { KEY_HOME, PRESSED_HOME },
        { KEY_END, PRESSED_END },
        { KEY_ENTER, PRESSED_ENTER },
        { KEY_BACKSPACE, PRESSED_BACKSPACE },
        { '\b', PRESSED_BACKSPACE },
        { KEY_F(1), '?' },
    };
    int code = getch();
    if (code == CONTROL_L)
        clearok(curscr, TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i].code == code)
            return keys[i].key;
    return code > 0 && code <= UCHAR_MAX ? code : PRESSED_OTHER;
}

bool screen_has_hung_up(void)
{
    struct pollfd input = { .fd = STDIN_FILENO };
    return poll(&input, 1, 0) > 0;
}
