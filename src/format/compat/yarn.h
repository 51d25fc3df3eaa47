/* Writes the JSON that the NodeManager of Hadoop 3.2 serves for its resource yarn.io/gpu. */
#pragma once

#include "model/snapshot.h"

#define YARN_CONTENT_TYPE "application/json; charset=utf-8"

void export_yarn_gpus(const struct snapshot *snapshot, GString *out);
