/* Draws the head of top's screen: the node's load, CPU, memory and allocated resources. */
#pragma once

#include "model/snapshot.h"
#include "term/canvas.h"

void node_panel_draw(const struct snapshot *snapshot, struct canvas *canvas);
