/* Merges the records of a job array's elements into one record of the whole array. */
#include "model/record/record.h"

#include <string.h>

#include "util/number.h"

static const enum record_value sums[] = {
    RECORD_CPU_HELD,     RECORD_CPU_MEASURED,    RECORD_CPU_SECONDS,   RECORD_CPU_USER,
    RECORD_CPU_SYSTEM,   RECORD_CPU_THROTTLED,   RECORD_OOM_KILLS,     RECORD_GPU_HELD,
    RECORD_GPU_MEASURED, RECORD_GPU_SECONDS,     RECORD_DISK_READ,     RECORD_DISK_WRITTEN,
    RECORD_IO_READ,      RECORD_IO_WRITTEN,      RECORD_TRANSMIT,      RECORD_RECEIVE,
    RECORD_PRESSURE_CPU, RECORD_PRESSURE_MEMORY, RECORD_PRESSURE_IO,   RECORD_ENERGY,
    RECORD_CPU_WASTE,    RECORD_GPU_WASTE,       RECORD_CPUS_IDLE_NOW, RECORD_GPUS_IDLE_NOW,
};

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
    array->out_of_memory +=
        is_in(element, "out_of_memory") || element->values[RECORD_OOM_KILLS] > 0;
    array->unconfirmed += is_in(element, STATE_ENDED);
    array->unbounded += !known(element->values[RECORD_MEMORY_PEAK_MOST]);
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

/* Keeps a mean in which each element counts by its weight. */
static double weighted(double mean, double weight_so_far, double value, double weight)
{
    if (!known(value) || !(weight > 0))
        return known_or(mean, value);
    if (!known(mean) || !(weight_so_far > 0))
        return value;
    return (mean * weight_so_far + value * weight) / (weight_so_far + weight);
}

struct record *record_add_element(struct record *whole, const struct record *element)
{
    whole = whole ?: array_new(element);
    const double *own = element->values;
    double before[RECORD_VALUE_COUNT], *values = whole->values;
    memcpy(before, values, sizeof before);
    if (!whole->nodes->len || own[RECORD_NODE_MEMORY_PEAK] > before[RECORD_NODE_MEMORY_PEAK])
        copy_nodes(whole, element);
    count(whole->array, element);
    name_state(whole, element);
    whole->identity.array_size = fmax(whole->identity.array_size, element->identity.array_size);
    double unstarted = whole->identity.array_size - whole->array->elements;
    whole->array->unstarted = unstarted < 0 ? 0 : unstarted;

    memcpy(values, whole->array->most, sizeof whole->values);
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
        values[sums[i]] = add_known(before[sums[i]], own[sums[i]]);
    values[RECORD_START] = whole->array->least[RECORD_START];
    if (whole->array->running)
        values[RECORD_END] = UNKNOWN;
    if (whole->array->unbounded)
        values[RECORD_MEMORY_PEAK_MOST] = values[RECORD_NODE_MEMORY_PEAK_MOST] = UNKNOWN;
    static const enum record_value means[][2] = {
        { RECORD_COVERAGE, RECORD_CPU_HELD },
        { RECORD_CPU_EFFICIENCY, RECORD_CPU_MEASURED },
        { RECORD_GPU_UTILIZATION, RECORD_GPU_MEASURED },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(means); i++) {
        enum record_value mean = means[i][0], weight = means[i][1];
        values[mean] = weighted(before[mean], before[weight], own[mean], own[weight]);
    }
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
