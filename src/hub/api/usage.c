/* Serves a period's usage, grouped by user, account, queue or GPU model. */
#include "hub/api/routes.h"

#include <string.h>

#include "store/usage/days.h"
#include "store/usage/usage.h"
#include "util/dates.h"
#include "util/number.h"

/* Returns the efficiency. */
static double complete_use(double *amounts, enum amount held, enum amount measured,
                           enum amount used)
{
    /* Jobs that held none of the resource add a known 0, which must not hide that the others' use
     * is unknown. */
    if (amounts[held] > 0 && !(amounts[measured] > 0) && !(amounts[used] > 0))
        amounts[used] = UNKNOWN;
    if (known(amounts[held]))
        amounts[measured] = known_or(amounts[measured], 0);
    return amounts[used] / amounts[measured];
}

static json_t *row_json(const struct usage_row *row, const struct tariff *tariff)
{
    double amounts[AMOUNT_COUNT], kwh = row->amounts[AMOUNT_ENERGY] / JOULES_PER_KWH;
    memcpy(amounts, row->amounts, sizeof amounts);
    double cpu = complete_use(amounts, AMOUNT_CPU_HELD, AMOUNT_CPU_MEASURED, AMOUNT_CPU_USED);
    double gpu = complete_use(amounts, AMOUNT_GPU_HELD, AMOUNT_GPU_MEASURED, AMOUNT_GPU_USED);
    json_t *object =
        json_pack("{sosIsoso}", "name", json_text(row->name), "jobs", (json_int_t)row->jobs,
                  "cpu_efficiency", json_measure(cpu), "gpu_efficiency", json_measure(gpu));
    for (int a = 0; a < AMOUNT_COUNT; a++) {
        const struct metric *metric = amount_metric(a);
        json_put(object, metric->amount.key, json_measure(amounts[a] / metric->amount.scale));
    }
    json_object_set_new(object, "energy_estimated",
                        json_boolean(row->energy_marks & ENERGY_MARK_ESTIMATED));
    json_object_set_new(object, "energy_covers", json_text(energy_marks_cover(row->energy_marks)));
    json_object_set_new(object, "cost", json_measure(kwh * tariff->price));
    json_object_set_new(object, "co2_grams", json_measure(kwh * tariff->co2_grams));
    return object;
}

static int largest_first(const void *a, const void *b)
{
    const struct usage_row *one = *(void *const *)a, *other = *(void *const *)b;
    static const enum amount keys[] = { AMOUNT_GPU_HELD, AMOUNT_CPU_HELD };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        double more = known_or(other->amounts[keys[i]], 0) - known_or(one->amounts[keys[i]], 0);
        if (more != 0)
            return more > 0 ? 1 : -1;
    }
    return strcmp(one->name, other->name);
}

bool route_usage(struct call *call, GError **error)
{
    g_auto(job_filter_t) filter;
    unsigned key = USAGE_BY_USER;
    if (!call_filter(call, &filter, error) ||
        !call_choice(call, "by", usage_key_names, &key, error))
        return false;
    struct span month = { 0 };
    if (!known(filter.until))
        dates_parse("this month", call->hub->zone, call->store->now, &month, NULL);
    filter.since = known_or(filter.since, month.start);
    double until = known_or(filter.until, fmax(call->store->now, filter.since));
    /* Nothing is used after now, so extend the period to midnight: whole days are the cheapest. */
    filter.until = known_or(filter.until, day_after(call->store, day_of(call->store, until)));

    const struct tariff *tariff = &call->hub->options->hub.tariff;
    g_autoptr(GPtrArray) sums = usage_sum(call->store, &filter, key);
    if (!sums->len)
        call_explain_empty(call, &filter);
    g_ptr_array_sort(sums, largest_first);
    struct usage_row total = { 0 };
    set_unknown(total.amounts, AMOUNT_COUNT);
    json_t *rows = json_array();
    for (unsigned i = 0; i < sums->len; i++) {
        const struct usage_row *row = sums->pdata[i];
        json_array_append_new(rows, row_json(row, tariff));
        usage_row_add(&total, row);
    }
    return call_answer(call, json_pack("{sssososososo}", "by", usage_key_names[key], "since",
                                       json_measure(filter.since), "until", json_measure(until),
                                       "currency", json_text(tariff->currency), "rows", rows,
                                       "total", row_json(&total, tariff)));
}
