#include "bench/modules.h"

#include <string.h>

#include "bench/engines/engine.h"
#include "bench/files.h"
#include "util/log.h"

#define DEPTH_LIMIT 5
#define SHOWN_LIMIT 30

/* Adds the modules of the engine below root/name, by the names that load them. */
static void collect(const char *root, const char *name, int depth, const struct engine *engine,
                    GPtrArray *found)
{
    g_autofree char *folder = g_build_filename(root, name, NULL);
    g_autoptr(GPtrArray) entries = folder_list(folder);
    for (unsigned i = 0; i < entries->len; i++) {
        g_autofree char *module = g_build_filename(name, entries->pdata[i], NULL);
        g_autofree char *path = g_build_filename(root, module, NULL);
        if (*(char *)entries->pdata[i] == '.')
            continue;
        if (!file_is_regular(path)) {
            if (depth < DEPTH_LIMIT)
                collect(root, module, depth + 1, engine, found);
        } else if (engine_of_module(module) == engine) {
            if (g_str_has_suffix(module, ".lua"))
                module[strlen(module) - strlen(".lua")] = '\0';
            g_ptr_array_add(found, g_steal_pointer(&module));
        }
    }
}

/* A folder stands for its default version. */
static bool exists(const char *root, const char *module)
{
    g_autofree char *path = g_build_filename(root, module, NULL);
    g_autofree char *lua = g_strconcat(path, ".lua", NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS) || file_is_regular(lua);
}

bool module_check(const char *module, const char *module_path)
{
    g_auto(GStrv) roots = g_strsplit(module_path, ":", 0);
    for (char **root = roots; *root; root++)
        if (**root && exists(*root, module))
            return true;

    const struct engine *engine = engine_of_module(module);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    for (char **root = roots; *root; root++)
        if (**root)
            collect(*root, "", 1, engine, found);
    /* A match in a subfolder counts: it is in a module hierarchy, which the job script may load. */
    g_autofree char *tail = g_strconcat("/", module, NULL);
    g_autoptr(GString) list = g_string_new(NULL);
    for (unsigned i = 0; i < found->len; i++) {
        if (g_str_has_suffix(found->pdata[i], tail))
            return true;
        if (i <= SHOWN_LIMIT)
            g_string_append_printf(list, "%s%s", i ? ", " : "",
                                   i < SHOWN_LIMIT ? (char *)found->pdata[i] : "...");
    }
    log_warning("leaving out the module %s, which is not in MODULEPATH; of %s it has %s", module,
                engine->title, found->len ? list->str : "none");
    return false;
}
