/* Runs the terminal in full-screen mode. No other file calls ncurses. */
#pragma once

#include "term/canvas.h"

/* Any other key is its byte. */
enum key {
    PRESSED_NOTHING = 0,
    PRESSED_ENTER = '\n',
    PRESSED_ESCAPE = 27,
    PRESSED_BACKSPACE = 127,
    PRESSED_UP = 256,
    PRESSED_DOWN,
    PRESSED_LEFT,
    PRESSED_RIGHT,
    PRESSED_PAGE_UP,
    PRESSED_PAGE_DOWN,
    PRESSED_HOME,
    PRESSED_END,
    PRESSED_OTHER,
};

struct terminal;

/* NULL unless standard input and output are a terminal that can move its cursor. */
struct terminal *screen_open(void);

/* Leaves the terminal as it was found. */
void screen_close(struct terminal *terminal);

/* Makes an empty canvas of the terminal's present size. */
void screen_canvas(struct canvas *canvas);
void screen_show(const struct terminal *terminal, const struct canvas *canvas);

/* The next key that is waiting; never blocks. */
int screen_key(void);
bool screen_has_hung_up(void);
