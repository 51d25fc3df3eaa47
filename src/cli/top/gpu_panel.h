/* Draws the GPUs on top's screen. */
#pragma once

#include "model/snapshot.h"
#include "term/canvas.h"

/* Takes at most so many rows: one for each GPU if they fit, else several GPUs to a row. */
void gpu_panel_draw(const struct snapshot *snapshot, int rows, struct canvas *canvas);
