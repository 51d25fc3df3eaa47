#include "scheduler/slurm/squeue.h"

#include <string.h>

#include "scheduler/slurm/command.h"
#include "util/error.h"
#include "util/number.h"

enum field {
    FIELD_ID,
    FIELD_SPELLING,
    FIELD_STATE,
    FIELD_NODES,
    FIELD_UID,
    FIELD_RESTARTS,
    FIELD_ARRAY_ID,
    FIELD_ARRAY_INDEX,
    FIELD_NODE_COUNT,
    FIELD_TASKS,
    FIELD_CPUS_PER_TASK,
    FIELD_TIME_LIMIT,
    FIELD_QUEUE,
    FIELD_ACCOUNT,
    FIELD_NAME,
    FIELD_COUNT
};

static const struct {
    const char *name;
    const char *key; /* in an answer, for those that go there as they are */
} fields[FIELD_COUNT] = {
    [FIELD_ID] = { "JobID", NULL },
    [FIELD_SPELLING] = { "JobArrayID", NULL },
    [FIELD_STATE] = { "State", NULL },
    [FIELD_NODES] = { "NodeList", NULL },
    [FIELD_UID] = { "UserID", NULL },
    [FIELD_RESTARTS] = { "RestartCnt", "Restarts" },
    [FIELD_ARRAY_ID] = { "ArrayJobID", "ArrayJobId" },
    [FIELD_ARRAY_INDEX] = { "ArrayTaskID", "ArrayTaskId" },
    [FIELD_NODE_COUNT] = { "NumNodes", "NumNodes" },
    [FIELD_TASKS] = { "NumTasks", "NumTasks" },
    [FIELD_CPUS_PER_TASK] = { "cpus-per-task", "CPUs/Task" },
    [FIELD_TIME_LIMIT] = { "TimeLimit", "TimeLimit" },
    [FIELD_QUEUE] = { "Partition", "Partition" },
    [FIELD_ACCOUNT] = { "Account", "Account" },
    [FIELD_NAME] = { "Name", "Name" },
};

/* What Slurm before 23.02 prints for a count that is not set. */
#define NO_COUNT "4294967294"

char *squeue_format(const char *mark)
{
    GString *format = g_string_new(NULL);
    for (int field = 0; field < FIELD_COUNT; field++)
        g_string_append_printf(format, "%s%s:0%s", field ? "," : "", fields[field].name, mark);
    return g_string_free(format, FALSE);
}

static void squeue_job_free(void *data)
{
    struct squeue_job *job = data;
    g_free(job->spelling);
    g_free(job->nodes);
    g_free(job->words);
    g_free(job);
}

static struct squeue_job *read_row(char **row)
{
    /* A requeued, pending job already counts the restart, but the node asks about the run
     * before. */
    if (strcmp(row[FIELD_STATE], "PENDING") == 0)
        *row[FIELD_RESTARTS] = '\0';
    if (strcmp(row[FIELD_TASKS], NO_COUNT) == 0)
        *row[FIELD_TASKS] = '\0';
    GString *words = g_string_new(NULL);
    g_string_printf(words, "JobId=%s UserId=(%s)", row[FIELD_ID], row[FIELD_UID]);
    for (int field = 0; field < FIELD_COUNT; field++) {
        if (!fields[field].key)
            continue;
        g_string_append_printf(words, " %s=", fields[field].key);
        g_string_append_uri_escaped(words, row[field], ":/()", FALSE);
    }
    struct squeue_job *job = g_new(struct squeue_job, 1);
    *job = (struct squeue_job){ g_strdup(row[FIELD_SPELLING]), g_strdup(row[FIELD_NODES]),
                                g_string_free(words, FALSE) };
    return job;
}

GHashTable *squeue_jobs(const char *output, const char *mark, GError **error)
{
    g_autoptr(GHashTable) jobs =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, squeue_job_free);
    g_autofree char *copy = g_strdup(output);
    char *rest = copy, *row[FIELD_COUNT];
    const char *limit = strchr(copy, '\0');
    for (unsigned number = 1; *rest; number++) {
        if (!slurm_cut_row(&rest, limit, mark, row, FIELD_COUNT) ||
            !known(parse_count(row[FIELD_ID])))
            return fail_null(error, "row %u of squeue's output does not have the fields asked for",
                             number);
        g_hash_table_insert(jobs, g_strdup(row[FIELD_ID]), read_row(row));
    }
    return g_steal_pointer(&jobs);
}
