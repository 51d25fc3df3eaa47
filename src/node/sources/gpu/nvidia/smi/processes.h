/* Reads the processes in nvidia-smi's output. Users choose their processes' names, which nvidia-smi
 * may print unescaped, so a name can imitate any part of the document that follows it. */
#pragma once

#include "model/gpu.h"

#define SMI_CARD_TAG "<gpu id="
#define SMI_PROCESS_TAG "<process_info>"

/* Appends one card's text to clean, without its process entries. Returns a new array of what those
 * say, which has every true entry and any that a name has made up. */
GArray *smi_cut_processes(const char *text, size_t length, GString *clean);

/* Adds the processes to a card and its instances. listed is from smi_cut_processes, and computing
 * is the CSV of --query-compute-apps, which has no names; that may be NULL. */
void smi_add_processes(struct gpu **devices, unsigned count, const GArray *listed,
                       const char *computing);
