/* Lays out top's screen, and handles its keys. */
#pragma once

#include "cli/top/job_table.h"

enum top_mode { TOP_JOBS, TOP_HELP, TOP_ASKING_USER };

struct top_view {
    struct job_choice choice;
    enum top_mode mode;
    char typed[256]; /* the user's name so far */
    int first;       /* the topmost job in sight; drawing brings it back into range */
    int page;        /* how many jobs the last drawing had room for */
};

/* warning, for the status line, may be NULL. */
void top_view_draw(struct top_view *view, const struct snapshot *snapshot, const char *warning,
                   struct canvas *canvas);

/* Takes a key from screen_key. False if it means "quit". */
bool top_view_press(struct top_view *view, int key);
