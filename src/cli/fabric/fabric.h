/* The modes of "jobgauge fabric": this node's rails, usNIC statistics, and the cluster's rails. */
#pragma once

#include "cli/fabric/usnic/usnic.h"
#include "settings/options.h"

bool fabric_watch_rails(const struct options *options, GError **error);
bool fabric_read_usnic(const struct options *options, GError **error);

/* Appends the tally as a table, or as one line of JSON. */
void usnic_write(const usnic_tally *tally, bool json, GString *out);
bool fabric_watch_cluster(const struct options *options, GError **error);
