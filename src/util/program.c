#include "util/program.h"

#include <errno.h>
#include <stdio.h>

#include "util/error.h"

bool program_print(const GString *text, GError **error)
{
    if ((fwrite(text->str, 1, text->len, stdout) == text->len && fflush(stdout) == 0) ||
        errno == EPIPE)
        return true;
    return fail_with(error, "cannot write the output: %s", g_strerror(errno));
}

char *program_beside(const char *name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ?: ".");
    return g_build_filename(folder, name, NULL);
}
