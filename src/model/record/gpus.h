/* What a record's job held of GPUs, and what it used of that. */
#pragma once

#include "model/record/record.h"

/* For record_build, once the record has its nodes and times. The verdict may be NULL. */
void record_set_gpus(struct record *record, const struct accounting_entry *entry);
