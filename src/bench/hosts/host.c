#include "bench/hosts/host.h"

#include <sched.h>
#include <string.h>

#include "bench/batch/system.h"
#include "bench/files.h"
#include "bench/setup.h"
#include "util/error.h"
#include "util/foreach.h"
#include "util/text.h"

#define USER_FOLDER "MDBenchmark"
#define MOST_CPUS 8192

/* The .jinja files of this folder. */
static const struct {
    const char *name, *text;
} parts[] = {
#include "host_parts.inc"
};

static const struct built_in {
    const char *name;
    const char *parts[4];
    bool generic; /* never guessed from the hostname: "login.local" is not the host "local" */
    struct host_facts facts;
} built_ins[] = {
    { "cobra",
      { "cobra", "slurm", "run" },
      .facts = { 40, 40, 2, 2, WORDS("v100", "rtx5000"), "srun" } },
    { "draco", { "draco", "slurm", "run" }, .facts = { 32, 64, 2, 2, .launcher = "srun" } },
    { LOCAL_HOST,
      { "local", "run" },
      true,
      { .gpus = 1, .launcher = "mpirun -np {tasks} --bind-to none" } },
    { "lsf", { "lsf", "run" }, true, { .gpus = 1, .launcher = "mpirun -np {tasks}" } },
    { "pbs", { "pbs", "run" }, true, { .gpus = 1, .launcher = "mpirun -np {tasks}" } },
    { "slurm", { "slurm", "run" }, true, { .gpus = 1, .launcher = "srun" } },
};

static const struct built_in *built_in_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(built_ins); i++)
        if (strcmp(built_ins[i].name, name) == 0)
            return &built_ins[i];
    return NULL;
}

static char *built_in_text(const struct built_in *built_in)
{
    GString *text = g_string_new(NULL);
    for (const char *const *name = built_in->parts; *name; name++)
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
            if (strcmp(parts[i].name, *name) == 0)
                g_string_append(text, parts[i].text);
    return g_string_free(text, FALSE);
}

static GPtrArray *search_path(void)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(folders, g_build_filename(g_get_user_config_dir(), USER_FOLDER, NULL));
    const char *named = g_getenv("MDBENCHMARK_TEMPLATES");
    if (named && *named)
        g_ptr_array_add(folders, g_strdup(named));
    for (const char *const *folder = g_get_system_config_dirs(); *folder; folder++)
        g_ptr_array_add(folders, g_build_filename(*folder, USER_FOLDER, NULL));
    return folders;
}

static char *user_file(const char *name)
{
    g_autoptr(GPtrArray) folders = search_path();
    for (unsigned i = 0; i < folders->len && !strchr(name, '/'); i++) {
        g_autofree char *path = g_build_filename(folders->pdata[i], name, NULL);
        if (file_is_regular(path))
            return g_steal_pointer(&path);
    }
    return NULL;
}

GPtrArray *host_names(void)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(built_ins); i++)
        g_ptr_array_add(names, g_strdup(built_ins[i].name));
    g_autoptr(GPtrArray) folders = search_path();
    for (unsigned i = 0; i < folders->len; i++) {
        g_autoptr(GPtrArray) files = folder_list(folders->pdata[i]);
        POINTERS_FOREACH (const char, name, files) {
            g_autofree char *path = g_build_filename(folders->pdata[i], name, NULL);
            if (*name != '.' && file_is_regular(path) &&
                !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
                g_ptr_array_add(names, g_strdup(name));
        }
    }
    g_ptr_array_sort(names, compare_texts);
    return names;
}

static bool fail_unknown(const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = host_names();
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    return fail_as(error, ERROR_USAGE, "no host \"%s\"; there are %s, and your own go into %s/%s",
                   name, list, g_get_user_config_dir(), USER_FOLDER);
}

static bool load(host *self, const char *name, GError **error)
{
    const struct built_in *built_in = built_in_named(name);
    self->name = g_strdup(name);
    self->file = user_file(name);
    if (self->file) {
        /* MDBenchmark's defaults, which its users' templates count on. */
        self->facts = (struct host_facts){ 40, 40, .launcher = "srun" };
        self->text = file_read_text(self->file, TEMPLATE_SIZE_LIMIT, error);
        if (strcmp(name, LOCAL_HOST) == 0)
            self->facts = built_in->facts;
    } else if (built_in) {
        self->facts = built_in->facts;
        self->text = built_in_text(built_in);
    } else {
        fail_unknown(name, error);
    }
    if (!self->text)
        return false;
    const struct batch_system *system = self->file ? batch_system_of_script(self->text) : NULL;
    if (system && system != &slurm_system)
        self->facts.launcher = "mpirun -np {tasks}";
    self->parsed = template_parse(self->text, error);
    if (!self->parsed)
        g_prefix_error(error, "%s: ", self->file ?: name);
    return self->parsed;
}

host *host_load(const char *name, GError **error)
{
    host *self = g_new0(host, 1);
    if (!load(self, name, error))
        g_clear_pointer(&self, host_free);
    return self;
}

void host_free(host *self)
{
    g_free(self->name);
    g_free(self->text);
    g_free(self->file);
    g_clear_pointer(&self->parsed, template_free);
    g_free(self);
}

char *host_guess(GError **error)
{
    g_autoptr(GPtrArray) names = host_names();
    for (unsigned i = 0; i < names->len; i++) {
        const struct built_in *built_in = built_in_named(names->pdata[i]);
        if (!(built_in && built_in->generic) && strstr(g_get_host_name(), names->pdata[i]))
            return g_strdup(names->pdata[i]);
    }
    const struct batch_system *system = batch_system_found();
    if (system && !system->host)
        fail_as(error, ERROR_USAGE, "no host is built in for %s; name your template with --host",
                system->submit);
    return g_strdup(system ? system->host : LOCAL_HOST);
}

void host_count_own_cores(int *physical, int *logical)
{
    g_autoptr(GHashTable) cores = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    cpu_set_t cpus[MOST_CPUS / CPU_SETSIZE] = { 0 };
    sched_getaffinity(0, sizeof cpus, cpus);
    for (int cpu = 0; cpu < MOST_CPUS; cpu++) {
        if (!CPU_ISSET_S(cpu, sizeof cpus, cpus))
            continue;
        g_autofree char *path =
            g_strdup_printf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
        char *siblings = NULL;
        g_file_get_contents(path, &siblings, NULL, NULL);
        g_hash_table_add(cores, siblings ?: g_strdup(path));
    }
    *physical = MAX((int)g_hash_table_size(cores), 1);
    *logical = MAX(CPU_COUNT_S(sizeof cpus, cpus), 1);
}
