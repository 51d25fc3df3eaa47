/* Writes the series of CEEMS's exporter, with its labels and meanings, as Prometheus text. */
#pragma once

#include "model/snapshot.h"

struct tracker;

void export_ceems(const struct snapshot *snapshot, const struct tracker *tracker, GString *out);
