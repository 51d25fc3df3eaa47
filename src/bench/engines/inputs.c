#include "bench/engines/inputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/files.h"
#include "util/error.h"
#include "util/log.h"
#include "util/text.h"

#define FILE_LIMIT 1000
#define DEPTH_LIMIT 16

inputs *inputs_new(void)
{
    inputs *self = g_new0(inputs, 1);
    self->named = g_string_new(NULL);
    self->sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return self;
}

void inputs_free(inputs *self)
{
    if (!self)
        return;
    g_free(self->folder);
    g_free(self->name);
    g_string_free(self->named, TRUE);
    g_hash_table_unref(self->sources);
    g_free(self);
}

void inputs_set_name(inputs *self, const char *given, const char *const *endings)
{
    self->folder = g_path_get_dirname(given);
    self->name = g_path_get_basename(given);
    while (*endings && !g_str_has_suffix(self->name, *endings))
        endings++;
    if (*endings)
        self->name[strlen(self->name) - strlen(*endings)] = '\0';
}

static char *path_beside(const inputs *self, const char *path)
{
    return strcmp(self->folder, ".") == 0 ? g_strdup(path)
                                          : g_build_filename(self->folder, path, NULL);
}

static bool leaves_folder(const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", 0);
    return *path == '/' || g_strv_contains((const char *const *)parts, "..");
}

bool inputs_add_beside(inputs *self, const char *path)
{
    g_autofree char *source = path_beside(self, path);
    if (leaves_folder(path) || !file_is_regular(source) || access(source, R_OK) != 0)
        return false;
    g_hash_table_insert(self->sources, g_strdup(path), g_steal_pointer(&source));
    return true;
}

bool inputs_require(inputs *self, const char *const *endings, GError **error)
{
    for (const char *const *ending = endings; *ending; ending++) {
        g_autofree char *file = g_strconcat(self->name, *ending, NULL);
        if (inputs_add_beside(self, file)) {
            g_string_append_printf(self->named, "%s%s", self->named->len ? " " : "", file);
            return true;
        }
    }
    g_autofree char *stem = path_beside(self, self->name);
    g_autofree char *choices = g_strjoinv(" or ", (char **)endings);
    return fail_with(error, "the input %s%s is missing or cannot be read; check --name", stem,
                     choices);
}

bool inputs_add_reference(inputs *self, const char *path, GError **error)
{
    if (strpbrk(path, "$[*%"))
        return self->user_copies ||
               fail_with(error,
                         "cannot tell which file \"%s\" is; write its path out, or name "
                         "the files to copy with --copy",
                         path);
    if (*path == '/') {
        if (!file_is_regular(path))
            log_warning("the input names %s, which this machine does not have", path);
        return true;
    }
    if (leaves_folder(path))
        return fail_with(error,
                         "\"%s\" would not be found from a benchmark's folder; give its "
                         "absolute path",
                         path);
    return inputs_add_beside(self, path) || g_hash_table_contains(self->sources, path) ||
           fail_with(error, "\"%s\" is missing or cannot be read", path);
}

static bool add_tree(inputs *self, const char *source, const char *target, int depth,
                     GError **error)
{
    if (access(source, R_OK) != 0)
        return fail_with(error, "cannot copy %s: %s", source, g_strerror(errno));
    if (depth > DEPTH_LIMIT || g_hash_table_size(self->sources) >= FILE_LIMIT)
        return fail_as(error, ERROR_TOO_LARGE, "--copy takes up to %d files and %d levels: %s",
                       FILE_LIMIT, DEPTH_LIMIT, source);
    if (file_is_regular(source)) {
        g_hash_table_insert(self->sources, g_strdup(target), g_strdup(source));
        return true;
    }
    if (!g_file_test(source, G_FILE_TEST_IS_DIR))
        return fail_with(error, "cannot copy %s: it is neither a file nor a folder", source);
    if (strcmp(text_last_component(source), ".datreant") == 0)
        return fail_with(error, "cannot copy %s: it belongs to a benchmark", source);
    g_autoptr(GPtrArray) names = folder_list(source);
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *from = g_build_filename(source, names->pdata[i], NULL);
        g_autofree char *to = g_build_filename(target, names->pdata[i], NULL);
        if (!add_tree(self, from, to, depth + 1, error))
            return false;
    }
    return true;
}

bool inputs_add_copy(inputs *self, const char *path, GError **error)
{
    /* A file below the input's folder keeps its relative path, which the input may refer to. */
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *whole =
        g_str_has_suffix(path, "/") ? g_path_get_dirname(path) : g_strdup(path);
    g_autofree char *parent = g_path_get_dirname(whole);
    g_autofree char *real_parent = realpath(parent, NULL);
    g_autofree char *base = realpath(self->folder, NULL);
    const char *below = real_parent && base ? text_after(real_parent, base) : NULL;
    g_autofree char *target = g_build_filename(below && *below == '/' ? below + 1 : "", name, NULL);
    if (strcmp(name, ".") == 0 || leaves_folder(target))
        return fail_with(error, "--copy takes a file or folder by its name, not \"%s\"", path);
    return add_tree(self, whole, target, 0, error);
}

/* An equals sign may stand between a NAMD keyword and its value, and a semicolon ends them. */
static GStrv words_of(char *line)
{
    GPtrArray *words = g_ptr_array_new();
    for (char *at = line; *(at += strspn(at, " \t=")) && !strchr("#;", *at);) {
        char quote[] = { strchr("\"'", *at) ? *at++ : '\0', '\0' };
        size_t length = strcspn(at, *quote ? quote : words->len ? " \t#;" : " \t#;=");
        g_ptr_array_add(words, g_strndup(at, length));
        at += length + (*quote && at[length]);
    }
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(words, FALSE);
}

bool inputs_scan(inputs *self, const char *path,
                 bool (*visit)(inputs *self, char **words, GError **error), GError **error)
{
    g_autofree char *source = path_beside(self, path);
    g_autofree char *text = file_read_text(source, INPUT_TEXT_LIMIT, error);
    if (!text)
        return false;
    int number = 1;
    for (char *rest = text; rest; number++) {
        bool two_marks = text_after(rest + strcspn(rest, "\r\n"), "\r\n");
        g_auto(GStrv) words = words_of(strsep(&rest, "\r\n"));
        if (two_marks)
            rest++;
        if (words[0] && words[1] && !visit(self, words, error)) {
            g_prefix_error(error, "%s: line %d: ", source, number);
            return false;
        }
    }
    return true;
}

bool inputs_copy_to(const inputs *self, const char *folder, GError **error)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->sources);
    for (void *target, *source; g_hash_table_iter_next(&each, &target, &source);) {
        g_autofree char *path = g_build_filename(folder, target, NULL);
        if (!file_copy(source, path, error))
            return false;
    }
    return true;
}
