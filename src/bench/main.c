#include <locale.h>
#include <string.h>

#include "util/error.h"

#if __has_include("bench/plot/plot.h")
#include "bench/plot/plot.h"
#endif

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    g_autoptr(GError) error = NULL;
#if __has_include("bench/plot/plot.h")
    if (argc > 1 && strcmp(argv[1], "plot") == 0)
        return bench_plot(argv + 1, &error) ? 0 : error_report(error);
#endif
    fail_as(&error, ERROR_USAGE, "no command \"%s\"", argc > 1 ? argv[1] : "");
    return error_report(error);
}
