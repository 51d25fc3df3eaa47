/* Merges two samples into one. Totals are cumulative, so the later sample has them all, and only
 * the readings of the earlier one have to be kept. */
#include "format/wire/message.h"

#include <string.h>

double message_samples(const struct message *sample)
{
    return fmax(sample->values[MESSAGE_SAMPLES], 1);
}

double message_span(const struct message *sample)
{
    return message_samples(sample) * sample->values[MESSAGE_INTERVAL];
}

/* Samples list their readings in the same order, so the one at the hint is tried first. */
static struct reading *find_reading(GArray *readings, const struct reading *wanted, unsigned hint)
{
    for (unsigned i = 0; i < readings->len; i++) {
        struct reading *one = &g_array_index(readings, struct reading, (hint + i) % readings->len);
        if (one->series == wanted->series && strcmp(one->device, wanted->device) == 0)
            return one;
    }
    return NULL;
}

/* first_fraction is the earlier readings' fraction of the time of both. */
static void average(GArray *later, const GArray *earlier, double first_fraction)
{
    for (unsigned i = 0; i < earlier->len; i++) {
        const struct reading *before = &g_array_index(earlier, struct reading, i);
        struct reading *after = find_reading(later, before, i);
        if (after)
            after->value += (before->value - after->value) * first_fraction;
        else
            g_array_append_vals(later, before, 1);
    }
}

void message_merge(struct message *later, const struct message *earlier)
{
    double before = message_samples(earlier), after = message_samples(later);
    average(later->readings, earlier->readings, before / (before + after));

    g_autoptr(GHashTable) by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; i < earlier->usages->len; i++) {
        struct job_usage *usage = earlier->usages->pdata[i];
        g_hash_table_replace(by_key, &usage->key, usage);
    }
    for (unsigned i = 0; i < later->usages->len; i++) {
        struct job_usage *usage = later->usages->pdata[i];
        const struct job_usage *was = g_hash_table_lookup(by_key, &usage->key);
        if (!was || was->session != usage->session)
            continue;
        /* A job that began within the earlier sample's time was there for only some of it. */
        double lived =
            fmin(before, was->values[JOB_USAGE_WATCHED] / earlier->values[MESSAGE_INTERVAL]);
        average(usage->readings, was->readings, lived / (lived + after));
    }
    later->values[MESSAGE_SAMPLES] = before + after;
}
