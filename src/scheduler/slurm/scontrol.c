#include "scheduler/slurm/scontrol.h"

#include <string.h>

#include "scheduler/hosts.h"
#include "scheduler/slurm/gres.h"
#include "scheduler/slurm/slurm.h"
#include "util/child.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"
#include "util/units.h"

/* A listing of all jobs that is longer than this burdens the controller more than it saves. */
#define LARGE_LISTING (1 << 20)

static bool is_wanted_line(const char *line)
{
    static const char *const starts[] = { "UserId=",    "Priority=",   "JobState=",  "Requeue=",
                                          "RunTime=",   "SubmitTime=", "StartTime=", "Partition=",
                                          "NodeList=",  "NumNodes=",   "Nodes=",     "TRES=",
                                          "AllocTRES=", "MinCPUsNode=" };
    line += strspn(line, " ");
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (g_str_has_prefix(line, starts[i]))
            return true;
    return false;
}

static void keep_record(GHashTable *records, GString *record)
{
    char *id = scontrol_field(record->str, "JobId");
    if (id)
        g_hash_table_insert(records, id,
                            g_strdup(g_hash_table_contains(records, id) ? "" : record->str));
    g_string_truncate(record, 0);
}

GHashTable *scontrol_records(const char *output)
{
    GHashTable *records = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GString) record = g_string_new(NULL);
    bool in_name = false;
    for (const char *line = output, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        bool first = strncmp(line, "JobId=", 6) == 0;
        if (first)
            keep_record(records, record);
        g_autofree char *text = g_strndup(line, end - line);
        if (first || (record->len && is_wanted_line(text)))
            g_string_append_c(g_string_append(record, text), '\n');
        else if (in_name) /* scontrol prints a name's line breaks as they are */
            g_string_append_printf(g_string_truncate(record, record->len - 1), " %s\n", text);
        in_name = first || (in_name && !is_wanted_line(text));
    }
    keep_record(records, record);
    return records;
}

/* The name runs to the end of the first line, and may hold anything. */
static const char *name_in(const char *record)
{
    const char *name = strstr(record, " JobName=");
    return name && name < strchrnul(record, '\n') ? name : NULL;
}

char *scontrol_field(const char *record, const char *key)
{
    const char *name = name_in(record), *name_end = strchrnul(record, '\n');
    size_t length = strlen(key);
    for (const char *at = record; (at = strstr(at, key)); at += length) {
        if ((at > record && at[-1] != ' ') || at[length] != '=' ||
            (name && at > name && at < name_end))
            continue;
        g_autofree char *value = g_strndup(at + length + 1, strcspn(at + length + 1, " \n"));
        return *value && strcmp(value, "(null)") != 0 ? g_steal_pointer(&value) : NULL;
    }
    return NULL;
}

double slurm_duration(const char *text)
{
    if (g_strcmp0(text, "UNLIMITED") == 0)
        return INFINITY;
    double days = 0, seconds = 0;
    for (uint64_t number; text && scan_digits(&text, &number); text++) {
        if (*text == '-')
            days = (double)number;
        else
            seconds = seconds * 60 + (double)number;
        if (!*text)
            return days * 86400 + seconds;
        if (*text != ':' && *text != '-')
            break;
    }
    return UNKNOWN;
}

static double number_field(const char *record, const char *key)
{
    g_autofree char *value = scontrol_field(record, key);
    return parse_count(value);
}

static char *text_field(const char *record, const char *key)
{
    g_autofree char *value = scontrol_field(record, key);
    return description_text(value);
}

static void read_identity(const char *record, struct job_identity *is)
{
    const char *name = name_in(record);
    if (name) {
        name += strlen(" JobName=");
        g_autofree char *raw = g_strndup(name, strcspn(name, "\n"));
        is->name = description_text(raw);
    }
    g_autofree char *user = scontrol_field(record, "UserId");
    const char *uid = user ? strchr(user, '(') : NULL;
    uint64_t number;
    if (uid && (uid++, scan_digits(&uid, &number)) && number <= UINT32_MAX)
        is->uid = (double)number;
    is->account = text_field(record, "Account");
    is->queue = text_field(record, "Partition");
    is->restarts = number_field(record, "Restarts");
    is->nodes = number_field(record, "NumNodes");
    is->array_index = number_field(record, "ArrayTaskId");
    if (known(is->array_index))
        is->array_id = text_field(record, "ArrayJobId");
    g_autofree char *limit = scontrol_field(record, "TimeLimit");
    is->time_limit = slurm_duration(limit);
    is->tasks = number_field(record, "NumTasks");
    is->cpus_per_task = number_field(record, "CPUs/Task");
    g_autofree char *memory = scontrol_field(record, "MinMemoryCPU");
    if (memory)
        units_parse_size(memory, &is->memory_per_cpu, NULL);
}

struct gres_item {
    const gres *table;
    enum gpu_kind kind;
    enum claim_shape shape;
    double units_each;
    GArray *claims;
};

static void claim_range(unsigned first, unsigned last, void *data)
{
    const struct gres_item *item = data;
    for (unsigned position = first; position <= MIN(last, CLAIM_LIMIT); position++) {
        struct gpu_claim claim = gres_claim(item->table, position);
        claim.kind = item->kind;
        claim.shape = item->shape;
        if (item->kind != GPU_KIND_PHYSICAL)
            claim.part = item->units_each / gres_units(item->table, item->kind, position);
        claims_add(item->claims, &claim);
    }
}

/* "0/4,2/4": the units held and present on each device in turn. */
static void claim_fractions(const char *list, const struct gres_item *item)
{
    uint64_t held, total;
    for (unsigned position = 0; position < CLAIM_LIMIT; position++) {
        if (!scan_digits(&list, &held) || *list++ != '/' || !scan_digits(&list, &total))
            return;
        struct gpu_claim claim = gres_claim(item->table, position);
        claim.kind = item->kind;
        claim.part = (double)held / (double)total;
        if (held > 0)
            claims_add(item->claims, &claim);
        if (*list++ != ',')
            return;
    }
}

/* One of gpu:a100:3(IDX:0-1,3), shard:2(IDX:3) and mps:50(0/100,50/100). */
static void read_gres_item(char *text, const gres *table, GArray *claims)
{
    char *detail = text;
    const char *head = strsep(&detail, "(");
    if (!detail)
        return;
    detail[strcspn(detail, ")")] = '\0';
    struct gres_item item = { .table = table, .shape = gres_shape(table, head), .claims = claims };
    g_autofree char *name = g_strndup(head, strcspn(head, ":"));
    if (strcmp(name, "shard") == 0)
        item.kind = GPU_KIND_SHARD;
    else if (strcmp(name, "mps") == 0)
        item.kind = GPU_KIND_MPS;
    else if (strcmp(name, "gpu") != 0)
        return;
    const char *ranges = text_after(detail, "IDX:"), *count = strrchr(head, ':');
    item.units_each = parse_count(count ? count + 1 : NULL) / parse_ranges(ranges, NULL, NULL);
    if (ranges)
        parse_ranges(ranges, claim_range, &item);
    else
        claim_fractions(detail, &item);
}

/* The record's one line for this node, or NULL. */
static char *allocation_line(const char *record, const char *node)
{
    g_autofree char *found = NULL;
    g_auto(GStrv) lines = g_strsplit(strchrnul(record, '\n'), "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *nodes = scontrol_field(*line, "Nodes");
        if (!nodes || !hosts_contain(nodes, node))
            continue;
        if (found)
            return NULL;
        found = g_strdup(*line);
    }
    return g_steal_pointer(&found);
}

static void read_record(const struct site *site, const char *record, struct job_question *question)
{
    struct job_description *out = &question->answer;
    read_identity(record, &out->is);
    out->surely_no_array = !out->is.array_id;
    g_autofree char *node = slurm_node_name(site, question->path);
    g_autofree char *line = allocation_line(record, node);
    if (!line)
        return;
    g_autofree char *cpus = scontrol_field(line, "CPU_IDs");
    out->cpus = parse_ranges(cpus, NULL, NULL);
    out->memory = number_field(line, "Mem") * MIB;
    out->evidence = EVIDENCE_SCHEDULER;
    g_autofree char *list = scontrol_field(line, "GRES") ?: scontrol_field(line, "GRES_IDX");
    if (!list)
        return;
    g_autoptr(gres) table = gres_load(site, node);
    g_auto(GStrv) items = split_outer_commas(list);
    for (char **item = items; *item; item++)
        read_gres_item(*item, table, out->claims);
}

/* A name with line breaks can put lines of its own in front of the real ones. */
static bool repeats_a_field(const char *record)
{
    static const char *const keys[] = { " UserId=",   " Account=",  " Partition=",
                                        " Restarts=", " NumNodes=", " TimeLimit=" };
    const char *body = strchrnul(record, '\n');
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const char *first = strstr(body, keys[i]);
        if (first && strstr(first + 1, keys[i]))
            return true;
    }
    return false;
}

static const char *record_for(GHashTable *records, const struct job_question *question)
{
    const char *record = g_hash_table_lookup(records, question->id);
    return record && *record && !repeats_a_field(record) ? record : NULL;
}

bool slurm_read_answer(const struct site *site, const char *answer, GPtrArray *questions,
                       GError **error G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) records = scontrol_records(answer);
    for (unsigned i = 0; i < questions->len; i++) {
        const char *record = record_for(records, questions->pdata[i]);
        if (record)
            read_record(site, record, questions->pdata[i]);
    }
    return true;
}

/* scontrol shows one job or all of them. All is right for a burst, until the cluster proves too
 * large for that; from then on the jobs take turns. */
GString *slurm_ask(const struct site *site, GPtrArray *questions, GError **error)
{
    static int cluster_is_large;
    if (g_atomic_int_get(&cluster_is_large))
        g_ptr_array_set_size(questions, 1);
    const struct job_question *first = questions->pdata[0];
    const char *id = questions->len == 1 ? first->id : NULL;
    const struct child_command command = {
        .argv = (const char *[]){ "scontrol", "-d", "show", "job", id, NULL },
        .deadline = site->deadline,
    };
    g_autoptr(GError) cause = NULL;
    g_autoptr(GString) output = child_run(&command, &cause);
    if (!id && (output ? output->len > LARGE_LISTING : error_is(cause, ERROR_TOO_LARGE)))
        g_atomic_int_set(&cluster_is_large, 1);
    if (!output) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    g_autoptr(GHashTable) records = scontrol_records(output->str);
    GString *answer = g_string_new(NULL);
    for (unsigned i = 0; i < questions->len; i++) {
        const struct job_question *question = questions->pdata[i];
        g_string_append(answer, record_for(records, question) ?: "");
        g_hash_table_remove(records, question->id);
    }
    return answer;
}
