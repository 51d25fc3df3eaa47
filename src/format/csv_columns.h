/* The columns of the CSV files that the commands and the pages write. A column never moves, since
 * scripts count them. */
#pragma once

/* Each returns JSON keys, ending with NULL. The caller frees the array and not the keys. */
const char **csv_job_columns(void);
const char **csv_usage_columns(void);
