/* Reads what NVIDIA's kernel module shows in /proc, which needs no library. */
#pragma once

#include "model/gpu.h"
#include "util/root.h"

/* These two are cheap, and safe on a hung driver. */
bool nvidia_module_is_loaded(const root *node);
bool nvidia_module_has_dropped(const root *node, const struct gpu *card);

/* The cards that the module lists, all down. It can stall: call it from a worker. */
struct gpu_reading *nvidia_module_cards(const root *node);
