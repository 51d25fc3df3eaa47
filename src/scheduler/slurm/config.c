#include "scheduler/slurm/config.h"

#include <string.h>

#include "scheduler/description.h"
#include "scheduler/hosts.h"
#include "util/text.h"

#define INCLUDE_LIMIT 64
#define CLUSTER_NAMES_IN_PATH 8

/* The last two are where slurmd keeps its copy on a cluster without local settings files. */
static const char *const usual_places[] = {
    "/etc/slurm/slurm.conf",      "/etc/slurm-llnl/slurm.conf",
    "/usr/local/etc/slurm.conf",  "/opt/slurm/etc/slurm.conf",
    "/run/slurm/conf/slurm.conf", "/var/spool/slurmd/conf-cache/slurm.conf",
};

struct reader {
    const root *root;
    const char *folder, *wanted;
    GPtrArray *lines;
    char *cluster;           /* as far as the lines so far tell */
    GHashTable *files;       /* so that one which includes itself is read once */
    const struct site *site; /* NULL while slurm.conf itself is read */
};

static const char *find_slurm_conf(const struct site *site)
{
    const char *named = site->slurm_conf ?: (site->root->live ? g_getenv("SLURM_CONF") : NULL);
    if (named)
        return named;
    for (size_t i = 0; i < G_N_ELEMENTS(usual_places); i++)
        if (root_exists(site->root, "%s", usual_places[i]))
            return usual_places[i];
    return usual_places[0];
}

static GStrv parse_line(const char *line)
{
    GStrv words = NULL;
    if (!g_shell_parse_argv(line, NULL, &words, NULL))
        return g_new0(char *, 1);
    for (char **word = words; *word; word++)
        for (char *at = *word; *at && *at != '='; at++)
            *at = g_ascii_tolower(*at);
    return words;
}

/* Slurm itself folds the name to lower case. */
static char *cluster_in(GStrv line)
{
    const char *name = g_environ_getenv(line, "clustername");
    return name ? g_ascii_strdown(name, -1) : NULL;
}

static void take_line(struct reader *reader, const char *line)
{
    if (!reader->cluster && strcasestr(line, "clustername=")) {
        g_auto(GStrv) words = parse_line(line);
        reader->cluster = cluster_in(words);
    }
    if (strcasestr(line, reader->wanted))
        g_ptr_array_add(reader->lines, parse_line(line));
}

/* In the path of an Include line, %c stands for the cluster's name, which slurm.conf has. */
// NOLINTNEXTLINE(misc-no-recursion): slurm.conf is read with no site to ask
static char *included_path(struct reader *reader, const char *path)
{
    if (!reader->cluster && reader->site && strstr(path, "%c"))
        reader->cluster = slurm_config_cluster(reader->site);
    g_auto(GStrv) pieces = g_strsplit(path, "%c", CLUSTER_NAMES_IN_PATH + 1);
    return g_strjoinv(reader->cluster ?: "%c", pieces);
}

/* As Slurm does: drops comments, then joins a line that ends with a backslash to the next, and
 * takes "Key = Value" for "Key=Value". */
static void tidy(char *text)
{
    char *out = text;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "#")] = '\0';
        g_strchomp(line);
        bool goes_on = g_str_has_suffix(line, "\\");
        for (const char *at = line; at[goes_on]; at++) {
            while (*at == '=' && out > text && strchr(" \t", out[-1]))
                out--;
            if (!strchr(" \t", *at) || out == text || out[-1] != '=')
                *out++ = *at;
        }
        if (rest && !goes_on)
            *out++ = '\n';
    }
    *out = '\0';
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by INCLUDE_LIMIT
static bool read_file(struct reader *reader, const char *file)
{
    if (g_hash_table_size(reader->files) > INCLUDE_LIMIT ||
        !g_hash_table_add(reader->files, g_strdup(file)))
        return false;
    g_autofree char *text =
        root_read(reader->root, "%s/%s", g_path_is_absolute(file) ? "" : reader->folder, file);
    if (!text)
        return false;
    tidy(text);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        g_strstrip(line);
        if (g_ascii_strncasecmp(line, "include", 7) == 0 && g_ascii_isspace(line[7])) {
            g_autofree char *path = included_path(reader, g_strchug(line + 7));
            read_file(reader, path);
        } else {
            take_line(reader, line);
        }
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): see included_path
GPtrArray *slurm_config_read(const struct site *site, const char *file, const char *wanted)
{
    const char *slurm_conf = find_slurm_conf(site);
    g_autofree char *folder = g_path_get_dirname(slurm_conf);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct reader reader = { site->root, folder, wanted, lines, NULL, files, site };
    if (strcmp(file, "slurm.conf") == 0) {
        file = text_last_component(slurm_conf);
        reader.site = NULL;
    }
    bool found = read_file(&reader, file);
    g_free(reader.cluster);
    return found ? g_steal_pointer(&lines) : NULL;
}

bool slurm_config_applies(GStrv line, const char *node)
{
    const char *nodes = g_environ_getenv(line, "nodename");
    return !nodes || g_ascii_strcasecmp(nodes, "DEFAULT") == 0 || hosts_contain(nodes, node);
}

bool slurm_config_has_node(const struct site *site, const char *node)
{
    g_autoptr(GPtrArray) lines = slurm_config_read(site, "slurm.conf", "nodename=");
    for (unsigned i = 0; lines && i < lines->len; i++)
        if (hosts_contain(g_environ_getenv(lines->pdata[i], "nodename") ?: "", node))
            return true;
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): see included_path
char *slurm_config_cluster(const struct site *site)
{
    g_autoptr(GPtrArray) lines = slurm_config_read(site, "slurm.conf", "clustername=");
    g_autofree char *name = lines && lines->len ? cluster_in(lines->pdata[0]) : NULL;
    return description_text(name);
}

char *slurm_config_value(const struct site *site, const char *file, const char *key)
{
    g_autoptr(GPtrArray) lines = slurm_config_read(site, file, key);
    const char *value = NULL;
    for (unsigned i = 0; lines && i < lines->len; i++)
        value = g_environ_getenv(lines->pdata[i], key) ?: value;
    return g_strdup(value);
}

bool slurm_config_constrains_devices(const struct site *site)
{
    g_autofree char *constrain = slurm_config_value(site, "cgroup.conf", "constraindevices");
    if (text_index_in(WORDS("yes", "true", "up", "1"), constrain ?: "") < 0)
        return false;
    g_autofree char *plugins = slurm_config_value(site, "slurm.conf", "taskplugin");
    return !plugins || strcasestr(plugins, "cgroup");
}

static void append_lines(GString *text, const struct site *site, const char *file,
                         const char *wanted)
{
    static const char *const keys[] = {
        "clustername", "nodename",      "gres",       "autodetect",       "name", "type", "file",
        "count",       "multiplefiles", "taskplugin", "constraindevices",
    };
    g_autoptr(GPtrArray) lines = slurm_config_read(site, file, wanted);
    for (unsigned i = 0; lines && i < lines->len; i++) {
        for (size_t k = 0; k < G_N_ELEMENTS(keys); k++) {
            const char *value = g_environ_getenv(lines->pdata[i], keys[k]);
            if (value)
                g_string_append_printf(text, "%s=%s ", keys[k], value);
        }
        g_string_append_c(text, '\n');
    }
}

void slurm_config_save(const struct site *site,
                       void (*save)(const char *path, const char *text, void *data), void *data)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_lines(text, site, "slurm.conf", "clustername=");
    append_lines(text, site, "slurm.conf", "gres=");
    append_lines(text, site, "slurm.conf", "taskplugin=");
    if (text->len)
        save("etc/slurm/slurm.conf", text->str, data);
    append_lines(g_string_truncate(text, 0), site, "gres.conf", "=");
    if (text->len)
        save("etc/slurm/gres.conf", text->str, data);
    append_lines(g_string_truncate(text, 0), site, "cgroup.conf", "constraindevices=");
    if (text->len)
        save("etc/slurm/cgroup.conf", text->str, data);
}
