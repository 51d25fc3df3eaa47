/* The head of top's screen: the node's load, CPU, memory and allocated resources. */
#pragma once

#include "cli/view/canvas.h"
#include "model/snapshot.h"

void node_panel_draw(const struct snapshot *snapshot, struct canvas *canvas);
