#include "bench/batch/queue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/batch/process.h"
#include "bench/batch/system.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/foreach.h"
#include "util/log.h"
#include "util/text.h"

#define LIST_DEADLINE 30
#define STOP_DEADLINE 120

struct entry {
    enum presence presence;
    char id[];
};

struct queue {
    /* For each "SYSTEM USER", a table of entries by job number and by folder; or NULL. */
    GHashTable *listings;
};

static void listing_free(void *listing)
{
    if (listing)
        g_hash_table_unref(listing);
}

queue *queue_new(void)
{
    queue *self = g_new(queue, 1);
    self->listings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, listing_free);
    return self;
}

void queue_free(queue *self)
{
    g_hash_table_unref(self->listings);
    g_free(self);
}

static void add_entry(GHashTable *listing, char *key, const char *id, enum presence presence)
{
    size_t size = strlen(id) + 1;
    struct entry *entry = g_malloc(sizeof *entry + size);
    entry->presence = presence;
    memcpy(entry->id, id, size);
    g_hash_table_insert(listing, key, entry);
}

static void read_line(GHashTable *listing, const struct batch_system *system, char *line)
{
    char *rest = NULL;
    const char *id = strtok_r(line, " \t\r", &rest);
    g_autofree char *number = id ? job_number(id) : NULL;
    if (!number)
        return;
    enum presence presence = JOB_UNKNOWN;
    const char *word;
    for (int column = 1; !presence && (word = strtok_r(NULL, " \t\r", &rest)); column++)
        if (column >= system->state_column)
            presence = g_strv_contains(system->waiting, word)   ? JOB_WAITING
                       : g_strv_contains(system->running, word) ? JOB_RUNNING
                       : g_strv_contains(system->ended, word)   ? JOB_GONE
                                                                : JOB_UNKNOWN;
    if (presence == JOB_GONE)
        return;
    char *script = system->lists_folder && presence && rest ? strrchr(rest, '\t') : NULL;
    if (script && strcmp(text_last_component(script + 1), JOB_SCRIPT) == 0) {
        *script = '\0';
        /* squeue prints "--chdir ./" as it was typed, so the path must be resolved. */
        g_autofree char *folder = realpath(rest, NULL);
        add_entry(listing, g_strdup(folder ?: rest), id, presence);
    }
    add_entry(listing, g_steal_pointer(&number), id, presence ?: JOB_WAITING);
}

static GHashTable *ask(const struct batch_system *system, const char *user, bool expected)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    for (const char *const *word = system->list; *word; word++)
        g_ptr_array_add(argv, (char *)*word);
    g_ptr_array_add(argv, (char *)user);
    g_ptr_array_add(argv, NULL);
    /* Users' own defaults for squeue would hide jobs. */
    const char *unset[] = { "SQUEUE_STATES", "SQUEUE_PARTITION", "SQUEUE_ACCOUNT",
                            "SQUEUE_NAMES",  "SQUEUE_QOS",       NULL };
    struct child_command command = { .argv = (const char *const *)argv->pdata,
                                     .variables = unset,
                                     .deadline = LIST_DEADLINE };
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) answer = child_run(&command, &error);
    if (!answer && !(system->empty_list && strstr(error->message, system->empty_list))) {
        if (expected)
            log_once(system->name, "%s; states are judged from the files alone", error->message);
        return NULL;
    }
    GHashTable *listing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (char *rest = answer ? answer->str : NULL; rest;)
        read_line(listing, system, strsep(&rest, "\n"));
    return listing;
}

static GHashTable *listing_of(queue *self, const struct batch_system *system, const json_t *job)
{
    const char *user = json_get_text(job, "user") ?: g_get_user_name();
    g_autofree char *key = g_strjoin(" ", system->name, user, NULL);
    void *listing;
    if (!g_hash_table_lookup_extended(self->listings, key, NULL, &listing)) {
        listing = ask(system, user, job != NULL);
        g_hash_table_insert(self->listings, g_steal_pointer(&key), listing);
    }
    return listing;
}

static json_int_t inode_of(const benchmark *one)
{
    struct stat status;
    return stat(one->path, &status) == 0 ? (json_int_t)status.st_ino : 0;
}

void queue_note_job(benchmark *one, const char *system, const char *id, GPid process)
{
    g_autofree char *folder = realpath(one->path, NULL);
    json_t *job = json_pack("{sssosososIsI}", "system", system, "id", json_text(id), "user",
                            json_text(g_get_user_name()), "folder", json_text(folder), "inode",
                            inode_of(one), "submitted", (json_int_t)clock_wall());
    if (process)
        process_note(job, process);
    json_object_set_new(one->notes, "job", job);
    one->started = true;
}

/* A copied folder still names the original's job in jobgauge.json, and must leave it alone. */
const json_t *queue_own_job(const benchmark *one)
{
    const json_t *job = benchmark_job(one);
    if (!job || (one->started && json_is_true(json_object_get(job, "cancelled"))))
        return NULL;
    g_autofree char *folder = realpath(one->path, NULL);
    bool same = g_strcmp0(folder, json_get_text(job, "folder")) == 0 ||
                inode_of(one) == json_integer_value(json_object_get(job, "inode"));
    return same ? job : NULL;
}

static bool is_local(const json_t *job)
{
    return g_strcmp0(json_get_text(job, "system"), LOCAL_HOST) == 0;
}

struct sighting {
    enum presence presence;
    const json_t *job;
    const struct batch_system *system;
    const char *id;
};

static struct sighting look_for(queue *self, const benchmark *one)
{
    struct sighting seen = { .job = queue_own_job(one) };
    if (is_local(seen.job) && process_check_reachable(seen.job, NULL))
        seen.presence = process_is_alive(seen.job) ? JOB_RUNNING : JOB_GONE;
    if (is_local(seen.job) || (!seen.job && (!one->started || setup_is_local(&one->setup))))
        return seen;
    seen.system = batch_system_named(json_get_text(seen.job, "system")) ?: &slurm_system;
    seen.id = json_get_text(seen.job, "id");
    GHashTable *listing = listing_of(self, seen.system, seen.job);
    g_autofree char *key = seen.id ? job_number(seen.id) : realpath(one->path, NULL);
    const struct entry *entry = listing && key ? g_hash_table_lookup(listing, key) : NULL;
    if (entry) {
        seen.presence = entry->presence;
        seen.id = seen.id ?: entry->id;
    } else if (listing && seen.id) {
        seen.presence = JOB_GONE;
    }
    return seen;
}

enum presence queue_find(queue *self, const benchmark *one)
{
    return look_for(self, one).presence;
}

static bool mark_cancelled(benchmark *one, GError **error)
{
    if (!json_is_object(benchmark_job(one)))
        json_object_set_new(one->notes, "job", json_object());
    json_object_set_new(benchmark_job(one), "cancelled", json_true());
    one->started = false;
    return benchmark_save(one, error);
}

static bool cancel_one(queue *self, benchmark *one, GError **error)
{
    struct sighting seen = look_for(self, one);
    /* Mark first: the submit command that waits for a local run checks the mark when it ends. */
    if (is_local(seen.job))
        return process_check_reachable(seen.job, error) && mark_cancelled(one, error) &&
               process_stop(seen.job, error);
    if (!seen.id)
        return fail_with(error, "its job id is not known; cancel it with the scheduler's command");
    if (!seen.job)
        queue_note_job(one, seen.system->name, seen.id, 0);
    return batch_cancel(seen.system, seen.id, error) && mark_cancelled(one, error);
}

GPtrArray *queue_cancel(queue *self, const GPtrArray *benchmarks)
{
    GPtrArray *staying = g_ptr_array_new();
    g_autoptr(GPtrArray) stopping = g_ptr_array_new();
    POINTERS_FOREACH (benchmark, one, benchmarks) {
        g_autoptr(GError) error = NULL;
        bool cancelled = cancel_one(self, one, &error);
        if (!cancelled)
            log_warning("cannot cancel %s: %s", one->path, error->message);
        g_ptr_array_add(cancelled ? stopping : staying, one);
    }
    double end = clock_steady() + STOP_DEADLINE;
    for (unsigned pause = 50000; stopping->len > 0; pause = MIN(pause * 2, 5000000)) {
        g_hash_table_remove_all(self->listings);
        for (unsigned i = stopping->len; i-- > 0;) {
            benchmark *one = stopping->pdata[i];
            bool running = queue_find(self, one) == JOB_RUNNING;
            if (running && clock_steady() < end)
                continue;
            if (running) {
                log_warning("%s still runs %d s after it was cancelled", one->path, STOP_DEADLINE);
                g_ptr_array_add(staying, one);
            }
            g_ptr_array_remove_index_fast(stopping, i);
        }
        if (stopping->len > 0)
            g_usleep(pause);
    }
    return staying;
}
