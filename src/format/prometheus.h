/* Writes a snapshot in Prometheus's text format, for /metrics. */
#pragma once

#include "model/snapshot.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void export_prometheus(const struct snapshot *snapshot, GString *out);
