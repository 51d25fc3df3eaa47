#include "scheduler/site.h"

#include "util/text.h"

#define HOSTNAME_LIMIT 253

static char *find_hostname(const root *node, const char *given)
{
    g_autofree char *saved = root_read(node, "proc/sys/kernel/hostname");
    const char *own = saved && *g_strstrip(saved) ? saved : g_get_host_name();
    return text_clean(given ?: own, HOSTNAME_LIMIT);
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
    return self;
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
