/* Merges the records of a job array's elements into one record of the whole array. */
#include "model/record/record.h"

#include <string.h>

#include "util/number.h"

static struct record *array_new(const struct record *first)
{
    struct record *whole = record_new();
    whole->scheduler = g_strdup(first->scheduler);
    job_identity_merge(&whole->identity, &first->identity, true);
    g_free(whole->identity.id);
    whole->identity.id = g_strdup(first->identity.array_id);
    whole->identity.array_index = UNKNOWN;
    whole->array = g_new0(struct array_summary, 1);
    set_unknown(whole->array->least, RECORD_VALUE_COUNT);
    set_unknown(whole->array->most, RECORD_VALUE_COUNT);
    return whole;
}

static bool is_in(const struct record *element, const char *state)
{
    return strcmp(element->state, state) == 0;
}

static void count(struct array_summary *array, const struct record *element)
{
    bool running = record_is_running(element);
    array->elements++;
    array->running += running;
    array->unmeasured +=
        record_is_partial(element) || element->nodes->len == 0 || element->end_unseen;
    array->out_of_memory += is_in(element, "out_of_memory") || element->values[JOB_OOM_KILLS] > 0;
    array->unconfirmed += is_in(element, STATE_ENDED);
    array->unbounded += !known(element->values[JOB_MEMORY_PEAK_MOST]);
    array->timed_out += is_in(element, "timeout");
    array->failed += !running && !is_in(element, "completed") && !is_in(element, STATE_ENDED);
    for (int v = 0; v < RECORD_VALUE_COUNT; v++) {
        array->least[v] = fmin(array->least[v], element->values[v]);
        array->most[v] = fmax(array->most[v], element->values[v]);
    }
}

static void name_state(struct record *whole, const struct record *element)
{
    const char *state = element->state;
    if (whole->array->running)
        state = STATE_RUNNING;
    else if (whole->state && strcmp(whole->state, state) != 0)
        state = whole->array->failed ? "failed" : STATE_ENDED;
    g_free(whole->state);
    whole->state = g_strdup(state);
}

static void copy_nodes(struct record *whole, const struct record *element)
{
    g_ptr_array_set_size(whole->nodes, 0);
    g_ptr_array_set_size(whole->node_names, 0);
    for (unsigned i = 0; i < element->nodes->len; i++)
        g_ptr_array_add(whole->nodes, job_usage_copy(element->nodes->pdata[i]));
    for (unsigned i = 0; i < element->node_names->len; i++)
        g_ptr_array_add(whole->node_names, g_strdup(element->node_names->pdata[i]));
}

struct record *record_add_element(struct record *whole, const struct record *element)
{
    whole = whole ?: array_new(element);
    const double *own = element->values;
    double *values = whole->values;
    if (!whole->nodes->len || own[RECORD_NODE_MEMORY_PEAK] > values[RECORD_NODE_MEMORY_PEAK])
        copy_nodes(whole, element);
    count(whole->array, element);
    name_state(whole, element);
    whole->identity.array_size = fmax(whole->identity.array_size, element->identity.array_size);
    double unstarted = whole->identity.array_size - whole->array->elements;
    whole->array->unstarted = unstarted < 0 ? 0 : unstarted;

    metrics_merge(job_metrics, RECORD_VALUE_COUNT, ACROSS_ARRAY, values, own, UNKNOWN);
    values[RECORD_START] = whole->array->least[RECORD_START];
    if (whole->array->running)
        values[RECORD_END] = UNKNOWN;
    if (whole->array->unbounded)
        values[JOB_MEMORY_PEAK_MOST] = values[RECORD_NODE_MEMORY_PEAK_MOST] = UNKNOWN;
    whole->gpu_model = whole->gpu_model ?: g_strdup(element->gpu_model);
    whole->end_unseen |= element->end_unseen;
    whole->runaway |= element->runaway;
    whole->energy_estimated |= element->energy_estimated;
    record_cover_energy(whole, element->energy_covers);
    return whole;
}

void record_await_elements(struct record *whole)
{
    whole->array->waiting = true;
    whole->values[RECORD_END] = UNKNOWN;
    g_free(whole->state);
    whole->state = g_strdup(STATE_RUNNING);
}
