/* Works out how many GPUs a record's job held, and how much of them it used. */
#pragma once

#include "model/record/record.h"

/* For record_build, once the record has its nodes and times. The entry may be NULL. */
void record_set_gpus(struct record *record, const struct accounting_entry *entry);

/* Does to one node what record_set_gpus did to all nodes of a record with this gpu_scale. */
void record_scale_gpus(struct job_usage *node, double gpu_scale);
