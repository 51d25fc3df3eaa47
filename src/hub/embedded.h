/* Files that the build puts into the program. */
#pragma once

#include <stddef.h>
#include <string.h>

struct embedded_file {
    const char *name; /* its path below the project; NULL ends the table */
    const char *bytes;
    size_t size;
    const char *digest; /* of the bytes, in hexadecimal */
};
/* The hub's, and those that "report --html" needs in the command. */
extern const struct embedded_file embedded_files[], report_files[];

/* One of the hub's, or NULL. */
static inline const struct embedded_file *embedded_file(const char *name)
{
    const struct embedded_file *file = embedded_files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    return file->name ? file : NULL;
}
