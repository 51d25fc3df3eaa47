#include "scheduler/lsf/bjobs.h"

#include <string.h>

#include "scheduler/hosts.h"
#include "scheduler/lsf/lsf.h"
#include "util/child.h"
#include "util/error.h"
#include "util/number.h"

static const char fields[] = "jobid jobindex user queue proj_name job_name alloc_slot nalloc_slot "
                             "gpu_alloc effective_resreq";
#define IDS_PER_COMMAND 1024

const char *bjobs_field(const json_t *record, const char *key)
{
    const char *text = json_get_text(record, key);
    return text && *text && strcmp(text, "-") != 0 ? text : NULL;
}

void bjobs_read_names(const json_t *record, struct job_identity *identity)
{
    identity->user = description_text(bjobs_field(record, "USER"));
    identity->queue = description_text(bjobs_field(record, "QUEUE"));
    identity->account = description_text(bjobs_field(record, "PROJ_NAME"));
    identity->name = description_text(bjobs_field(record, "JOB_NAME"));
}

json_t *bjobs_records(const char *output, GError **error)
{
    /* bjobs passes a job's name on in whatever encoding it was typed. */
    g_autofree char *valid = g_utf8_make_valid(strchrnul(output, '{'), -1);
    json_error_t problem;
    g_autoptr(json_t) reply = json_loads(valid, JSON_DISABLE_EOF_CHECK, &problem);
    if (!reply)
        return fail_null(error, "bjobs -json printed broken JSON: line %d: %s", problem.line,
                         problem.text);
    json_t *records = json_object(), *record;
    size_t i;
    json_array_foreach (json_object_get(reply, "RECORDS"), i, record) {
        const char *id = bjobs_field(record, "JOBID"), *index = bjobs_field(record, "JOBINDEX");
        if (!id || bjobs_field(record, "ERROR"))
            continue;
        g_autofree char *key =
            parse_count(index) > 0 ? g_strdup_printf("%s[%s]", id, index) : g_strdup(id);
        json_object_set(records, key, record);
    }
    return records;
}

struct gpu_claim lsf_claim(const struct site *site, int number)
{
    return claim_by_number(site->numbering == NUMBERING_INDEX ? CLAIM_BY_INDEX : CLAIM_BY_MINOR,
                           number);
}

/* "n1:n1:n2", or in short "2*n1:n2". */
static void read_slots(const struct site *site, const char *list, struct job_description *out)
{
    g_auto(GStrv) items = g_strsplit(list ?: "", ":", -1);
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **item = items; *item; item++) {
        char *host = strchr(*item, '*');
        if (host)
            *host++ = '\0';
        g_hash_table_add(hosts, host ?: *item);
        if (hosts_same(host ?: *item, site->hostname))
            out->cpus = add_known(out->cpus, host ? parse_count(*item) : 1);
    }
    if (items[0])
        out->identity.nodes = g_hash_table_size(hosts);
}

/* "0,1", or for MIG "2:1/0", where only the card's number is of known meaning. */
static void read_host_gpus(const struct site *site, const char *list, GArray *claims)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    for (char **item = items; *item; item++) {
        const char *rest = *item;
        uint64_t number;
        if (!scan_digits(&rest, &number) || number >= CLAIM_LIMIT)
            continue;
        struct gpu_claim claim = lsf_claim(site, (int)number);
        if (strchr(rest, '/')) {
            g_autofree char *name = description_text(*item);
            g_strlcpy(claim.name, g_str_is_ascii(name) ? name : "MIG", sizeof claim.name);
            claim.kind = GPU_KIND_MIG;
        }
        claims_add(claims, &claim);
    }
}

static void read_record(const struct site *site, const json_t *record, struct job_description *out)
{
    bjobs_read_names(record, &out->identity);
    read_slots(site, bjobs_field(record, "ALLOC_SLOT"), out);

    g_auto(GStrv) hosts = g_strsplit(bjobs_field(record, "GPU_ALLOC") ?: "", ";", -1);
    for (char **part = hosts; *part; part++) {
        char *list = *part;
        const char *host = strsep(&list, ":");
        if (list && hosts_same(host, site->hostname))
            read_host_gpus(site, list, out->claims);
    }
    /* If the answer puts the job only on other hosts, LSF knows this host by another name. */
    bool elsewhere = known(out->identity.nodes) && !known(out->cpus);
    if (json_object_get(record, "GPU_ALLOC") && !elsewhere)
        out->evidence = EVIDENCE_SCHEDULER;
    /* With affinity, slots may be tasks and not CPUs, so keep the count taken from the cpuset. */
    if (lsf_cpus_per_task(bjobs_field(record, "EFFECTIVE_RESREQ")) != 1)
        out->cpus = UNKNOWN;
}

bool lsf_read_answer(const struct site *site, const char *answer, GPtrArray *questions,
                     GError **error)
{
    g_autoptr(json_t) records = bjobs_records(answer, error);
    for (unsigned i = 0; records && i < questions->len; i++) {
        struct job_question *question = questions->pdata[i];
        const json_t *record = json_object_get(records, question->id);
        if (record)
            read_record(site, record, &question->answer);
    }
    return records != NULL;
}

GString *lsf_ask(const struct site *site, GPtrArray *questions, GError **error)
{
    static const char *const start[] = { "bjobs", "-u", "all", "-json", "-o", fields };
    if (questions->len > IDS_PER_COMMAND)
        g_ptr_array_set_size(questions, IDS_PER_COMMAND);
    g_autofree const char **argv = g_new0(const char *, G_N_ELEMENTS(start) + questions->len + 1);
    memcpy(argv, start, sizeof start);
    for (unsigned i = 0; i < questions->len; i++)
        argv[G_N_ELEMENTS(start) + i] = ((struct job_question *)questions->pdata[i])->id;
    /* One id that LSF has forgotten fails the command, though the others are answered. */
    const struct child_command command = { argv, .deadline = site->deadline, .any_status = true };
    return child_run(&command, error);
}
