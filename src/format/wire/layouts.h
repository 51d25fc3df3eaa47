/* The wire layouts in which the model's structs are sent and stored. */
#pragma once

#include "format/wire/wire.h"

extern const struct wire_layout message_layout, job_usage_layout, accounting_entry_layout,
    run_size_layout;
