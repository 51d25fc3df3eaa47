#include "node/sources/gpu/nvidia/smi/command.h"

#include "node/sources/gpu/nvidia/release.h"
#include "node/sources/gpu/nvidia/smi/document.h"
#include "util/child.h"
#include "util/clock.h"

struct session {
    const char *program, *mark;
    double end;
};

static GString *run(const struct session *session, const char *const *arguments, double deadline,
                    GError **error)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_ptr_array_add(argv, (char *)session->program);
    do
        g_ptr_array_add(argv, (char *)*arguments);
    while (*arguments++);
    const char *const variables[] = { "LC_ALL=C", session->mark, NULL };
    /* With one GPU lost, nvidia-smi exits with an error but still reports on the others. */
    return child_run(&(struct child_command){ .argv = (const char *const *)argv->pdata,
                                              .variables = variables,
                                              .deadline = deadline,
                                              .any_status = true },
                     error);
}

static char *run_again(const char *const *arguments, void *data)
{
    const struct session *session = data;
    GString *output = run(session, arguments, session->end - clock_steady(), NULL);
    return output ? g_string_free(output, FALSE) : NULL;
}

struct gpu_reading *smi_read(const char *program, double deadline, const char *release_file,
                             GError **error)
{
    g_autofree char *mark = g_strconcat(GPU_HOLDER_VARIABLE "=", release_file, NULL);
    struct session session = { program, mark, clock_steady() + deadline };
    g_autoptr(GString) output =
        run(&session, (const char *[]){ "-q", "-x", NULL }, deadline, error);
    if (!output)
        return NULL;
    struct gpu_reading *reading = smi_parse(output->str, run_again, &session, error);
    if (!reading)
        g_prefix_error(error, "cannot read the XML of %s -q -x: ", program);
    return reading;
}
