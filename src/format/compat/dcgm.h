/* Writes dcgm-exporter's series, with its labels and units, as Prometheus text. */
#pragma once

#include "model/snapshot.h"

void export_dcgm(const struct snapshot *snapshot, GString *out);
