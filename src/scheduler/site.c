#include "scheduler/site.h"

#include "scheduler/none/none.h"
#include "util/error.h"
#include "util/text.h"

#define HOSTNAME_LIMIT 253

static char *find_hostname(const root *node, const char *given)
{
    g_autofree char *saved = root_read(node, "proc/sys/kernel/hostname");
    const char *own = saved && *g_strstrip(saved) ? saved : g_get_host_name();
    return text_clean(given ?: own, HOSTNAME_LIMIT);
}

static bool read_compat(struct site *self, GStrv names, GError **error)
{
    for (char **name = names; name && *name; name++) {
        if (g_ascii_strcasecmp(*name, "ceems") == 0)
            self->ceems = true;
        else if (g_ascii_strcasecmp(*name, "dcgm") == 0)
            self->dcgm = true;
        else
            return fail_as(error, ERROR_USAGE, "--compat: \"%s\" is not one of ceems, dcgm", *name);
    }
    return true;
}

struct site *site_new(const struct options *options, GError **error)
{
    root *node = root_new(options->root ?: "/", error);
    if (!node)
        return NULL;
    struct site *self = g_new(struct site, 1);
    *self = (struct site){ .root = node,
                           .hostname = find_hostname(node, options->hostname),
                           .slurm_conf = g_strdup(options->slurm_conf),
                           .deadline = options->scheduler_deadline,
                           .references = 1 };
    if (g_strcmp0(options->gpu_numbering, "minor") == 0)
        self->numbering = NUMBERING_MINOR;
    if (g_strcmp0(options->gpu_numbering, "index") == 0)
        self->numbering = NUMBERING_INDEX;
    if (read_compat(self, options->compat.names, error) &&
        declared_parse(&self->resources, options->compat.resources, error) &&
        no_scheduler_configure(options->compat.jobs_under, error))
        return self;
    site_unref(self);
    return NULL;
}

struct site *site_ref(struct site *self)
{
    g_atomic_int_inc(&self->references);
    return self;
}

void site_unref(struct site *self)
{
    if (!self || !g_atomic_int_dec_and_test(&self->references))
        return;
    root_unref(self->root);
    g_free(self->hostname);
    g_free(self->slurm_conf);
    g_free(self);
}
