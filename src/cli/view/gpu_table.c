#include "cli/view/gpu_table.h"

#include "cli/top/job_table.h"
#include "cli/view/gpu_use.h"
#include "term/table.h"
#include "util/foreach.h"
#include "util/number.h"
#include "util/text.h"

#define SENTENCE_LIMIT 2000

static const enum gpu_metric shown_metrics[] = {
    GPU_UTILIZATION, GPU_SM_ACTIVITY, GPU_MEMORY_USED, GPU_MEMORY_TOTAL, GPU_POWER, GPU_TEMPERATURE,
};
static const char *const job_headings[] = { "JOB", "USER", "HOLDS", "USES" };

struct sheet {
    table *table;
    bool with_sm_activity; /* only recent cards have it */
    unsigned device_columns;
};

static bool shows(const struct sheet *sheet, enum gpu_metric metric)
{
    return metric != GPU_SM_ACTIVITY || sheet->with_sm_activity;
}

static void add_headings(struct sheet *sheet)
{
    static const char *const first[] = { "GPU", "MODEL", "STATE" };
    for (; sheet->device_columns < G_N_ELEMENTS(first); sheet->device_columns++)
        table_column(sheet->table, first[sheet->device_columns], ALIGN_LEFT);
    for (size_t i = 0; i < G_N_ELEMENTS(shown_metrics); i++)
        if (shows(sheet, shown_metrics[i])) {
            table_column(sheet->table, gpu_metrics[shown_metrics[i]].column, ALIGN_RIGHT);
            sheet->device_columns++;
        }
    for (size_t i = 0; i < G_N_ELEMENTS(job_headings); i++)
        table_column(sheet->table, job_headings[i], ALIGN_LEFT);
}

static void add_blanks(const struct sheet *sheet, size_t count)
{
    while (count-- > 0)
        table_cell(sheet->table, TABLE_BLANK);
}

static void add_device(const struct sheet *sheet, const struct gpu_use *use)
{
    const struct gpu *gpu = use->gpu;
    g_autofree char *instance =
        g_strconcat(gpu_is_mig_slice(gpu) ? "  MIG " : "  partition ", gpu->profile, NULL);
    table_cell(sheet->table, gpu->label);
    table_cell(sheet->table, gpu_is_instance(gpu) ? instance : gpu->model);
    table_cell(sheet->table, gpu_state_name(use->state));
    for (size_t i = 0; i < G_N_ELEMENTS(shown_metrics); i++) {
        enum gpu_metric metric = shown_metrics[i];
        if (shows(sheet, metric))
            table_cell(sheet->table, metric_text(&gpu_metrics[metric], gpu->values[metric]).text);
    }
}

static char *holding(const struct job_gpu *use)
{
    if (use->held != HELD_YES)
        return g_strdup(use->held == HELD_NO ? "no" : "-");
    return g_strdup_printf("%s %s", units_number(use->values[JOB_GPU_SHARE]).text,
                           gpu_kind_name(use->kind));
}

static char *usage(const struct job_gpu *use)
{
    const char *mark = job_gpu_is_trespass(use) ? " trespass" : "";
    return g_strdup_printf("%s %s%s", units_percent(use->values[JOB_GPU_UTILIZATION]).text,
                           units_bytes(use->values[JOB_GPU_MEMORY_USED]).text,
                           job_gpu_is_idle(use) ? " idle" : mark);
}

static void add_user(const struct sheet *sheet, const struct gpu_user *user)
{
    g_autofree char *owner = job_owner(user->job);
    g_autofree char *holds = holding(user->use);
    g_autofree char *uses = usage(user->use);
    table_cell(sheet->table, user->job->identity.id);
    table_cell(sheet->table, owner);
    table_cell(sheet->table, holds);
    table_cell(sheet->table, uses);
}

static void add_rows(const struct sheet *sheet, const struct gpu_use *use)
{
    add_device(sheet, use);
    unsigned jobs = use->users->len, others = use->other_processes;
    for (unsigned i = 0; i < jobs; i++) {
        add_blanks(sheet, i > 0 ? sheet->device_columns : 0);
        add_user(sheet, &g_array_index(use->users, struct gpu_user, i));
    }
    if (others > 0) {
        g_autofree char *text =
            g_strdup_printf("%u other process%s", others, others == 1 ? "" : "es");
        add_blanks(sheet, (jobs > 0 ? sheet->device_columns : 0) + G_N_ELEMENTS(job_headings) - 1);
        table_cell(sheet->table, text);
    } else if (jobs == 0) {
        add_blanks(sheet, G_N_ELEMENTS(job_headings));
    }
}

static void write_table(const GArray *uses, GString *out)
{
    g_autoptr(table) plain = table_new();
    struct sheet sheet = { .table = plain };
    ELEMENTS_FOREACH (struct gpu_use, use, uses)
        sheet.with_sm_activity |= known(use->gpu->values[GPU_SM_ACTIVITY]);
    add_headings(&sheet);
    for (unsigned i = 0; i < uses->len; i++)
        add_rows(&sheet, &g_array_index(uses, struct gpu_use, i));
    table_write(plain, out);
}

G_GNUC_PRINTF(2, 3) static void say(GString *out, const char *format, ...)
{
    g_autofree char *raw = FORMATTED(format);
    g_autofree char *clean = text_clean(raw, SENTENCE_LIMIT);
    g_string_append_printf(out, "%s\n", clean);
}

static void mention_unlisted(const struct job *job, GString *out)
{
    ELEMENTS_FOREACH (const struct job_gpu, use, job->gpus) {
        if (use->gpu)
            continue;
        g_autofree char *owner = job_owner(job);
        say(out, "Job %s (%s) holds GPU %s, which the driver does not list.", job->identity.id,
            owner, use->claim);
    }
}

void gpu_table_write(const struct snapshot *snapshot, GString *out)
{
    const struct gpu_reading *reading = snapshot->gpus;
    g_autoptr(GArray) uses = gpu_uses(snapshot);
    g_autoptr(GString) remarks = g_string_new(NULL);
    if (reading->released)
        say(remarks, "The GPU driver is released; \"jobgauge gpus --resume\" undoes that.");
    else if (uses->len == 0 && reading->presence == GPUS_UNKNOWN)
        say(remarks, "The GPUs of %s cannot be listed.", snapshot->hostname);
    else if (uses->len == 0)
        say(remarks, "No GPUs were found on %s.", snapshot->hostname);
    if (reading->problem && !reading->released)
        say(remarks, "%s: %s", uses->len ? "Problem" : "Reason", reading->problem);
    for (unsigned i = 0; i < snapshot->jobs->len; i++)
        mention_unlisted(snapshot->jobs->pdata[i], remarks);

    if (uses->len > 0)
        write_table(uses, out);
    g_string_append_printf(out, "%s%s", uses->len > 0 && remarks->len > 0 ? "\n" : "",
                           remarks->str);
}
