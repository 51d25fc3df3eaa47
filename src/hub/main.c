#include <locale.h>

#include "hub/hub.h"
#include "hub/import.h"
#include "util/error.h"

int main(int argc G_GNUC_UNUSED, char **argv)
{
    setlocale(LC_CTYPE, "");
    bool importing = g_str_has_suffix(argv[0], "import");
    struct options options;
    g_autoptr(GError) error = NULL;
    bool done = options_load(&options, importing ? COMMAND_IMPORT : COMMAND_HUB, argv, &error) &&
                (importing ? import_run : hub_run)(&options, &error);
    options_clear(&options);
    return done ? 0 : error_report(error);
}
