#include "store/charge.h"

#include <string.h>

#include "util/number.h"

#define MODEL_LIMIT 64

static const struct wire_field line_fields[] = {
    { WIRE_FIELD(charge_line, gpu_model, CHARS) },
    { WIRE_FIELD(charge_line, amounts, NUMBERS) },
};
static const struct wire_layout line_layout = { .fields = line_fields,
                                                .count = G_N_ELEMENTS(line_fields) };

static const struct wire_field charge_fields[] = {
    { WIRE_FIELD(charge, start, NUMBER) },
    { WIRE_FIELD(charge, end, NUMBER) },
    { WIRE_FIELD(charge, booked, UNSIGNED) },
    { WIRE_FIELD(charge, cluster, TEXT) },
    { WIRE_FIELD(charge, user, TEXT) },
    { WIRE_FIELD(charge, account, TEXT) },
    { WIRE_FIELD(charge, queue, TEXT) },
    { WIRE_FIELD(charge, lines, ARRAY), &line_layout, MODEL_LIMIT },
    { WIRE_FIELD(charge, state, TEXT) },
    { WIRE_FIELD(charge, energy_marks, UNSIGNED) },
};
const struct wire_layout charge_layout = { .fields = charge_fields,
                                           .count = G_N_ELEMENTS(charge_fields) };

/* In the order of their bits, which follow ENERGY_MARK_ESTIMATED. */
static const char *const covers[] = { "node", "cpu+gpu", "cpu", "gpu", "mixed" };

static uint64_t energy_marks_of(const struct record *record)
{
    uint64_t marks = record->energy_estimated ? ENERGY_MARK_ESTIMATED : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(covers); i++)
        marks |= g_strcmp0(record->energy_covers, covers[i]) == 0 ? 2U << i : 0;
    return marks;
}

const char *energy_marks_cover(uint64_t marks)
{
    const char *found = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(covers); i++)
        if (marks & 2U << i)
            found = found ? "mixed" : covers[i];
    return found;
}

void charge_init(struct charge *charge)
{
    *charge = (struct charge){ UNKNOWN, UNKNOWN,
                               .lines = g_array_new(FALSE, FALSE, sizeof(struct charge_line)) };
}

void charge_clear(struct charge *charge)
{
    g_free(charge->cluster);
    g_free(charge->user);
    g_free(charge->account);
    g_free(charge->queue);
    g_free(charge->state);
    g_array_unref(charge->lines);
}

static struct charge_line *line_for(struct charge *charge, const char *model)
{
    GArray *lines = charge->lines;
    for (unsigned i = 0; i < lines->len; i++)
        if (strcmp(g_array_index(lines, struct charge_line, i).gpu_model, model) == 0)
            return &g_array_index(lines, struct charge_line, i);
    if (lines->len == MODEL_LIMIT)
        return &g_array_index(lines, struct charge_line, 0);
    struct charge_line line;
    g_strlcpy(line.gpu_model, model, sizeof line.gpu_model);
    set_unknown(line.amounts, AMOUNT_COUNT);
    g_array_append_val(lines, line);
    return &g_array_index(lines, struct charge_line, lines->len - 1);
}

/* Moves a device's amounts from the first line to its model's. */
static void split_off(struct charge *charge, const struct part_gpu *gpu, double wall)
{
    double cards = part_gpu_cards(gpu);
    if (!*gpu->model || !known(cards))
        return;
    struct charge_line *line = line_for(charge, gpu->model);
    struct charge_line *first = &g_array_index(charge->lines, struct charge_line, 0);
    const double own[AMOUNT_COUNT] = {
        [AMOUNT_GPU_HELD] = cards * wall,
        [AMOUNT_GPU_MEASURED] = cards * gpu->values[PART_GPU_MEASURED],
        [AMOUNT_GPU_USED] = gpu->values[PART_GPU_FRACTION] * gpu->values[PART_GPU_BUSY],
    };
    for (int a = AMOUNT_GPU_HELD; line != first && a <= AMOUNT_GPU_USED; a++) {
        if (!known(own[a]) || !known(first->amounts[a]))
            continue;
        double moved = fmin(own[a], first->amounts[a]);
        first->amounts[a] -= moved;
        line->amounts[a] = add_known(line->amounts[a], moved);
    }
}

void charge_of_record(struct charge *charge, const struct record *record)
{
    static const enum record_value sources[AMOUNT_COUNT] = {
        RECORD_CPU_HELD,     RECORD_CPU_MEASURED, RECORD_CPU_SECONDS, RECORD_GPU_HELD,
        RECORD_GPU_MEASURED, RECORD_GPU_SECONDS,  RECORD_ENERGY,
    };
    const double *values = record->values;
    charge_init(charge);
    charge->start = values[RECORD_START];
    charge->end = known_or(values[RECORD_END], charge->start + values[RECORD_WALL]);
    if (strcmp(record->manager, MANAGER_RUN) == 0)
        return;
    charge->booked = !record_is_running(record);
    charge->cluster = g_strdup(record->is.cluster);
    charge->user = g_strdup(record->is.user);
    charge->account = g_strdup(record->is.account);
    charge->queue = g_strdup(record->is.queue);
    charge->state = g_strdup(record->state);
    charge->energy_marks = energy_marks_of(record);

    double *amounts = line_for(charge, record->gpu_model ?: "")->amounts;
    for (int a = 0; a < AMOUNT_COUNT; a++)
        amounts[a] = values[sources[a]] <= WIRE_LARGEST_NUMBER ? values[sources[a]] : UNKNOWN;
    if (values[RECORD_GPUS] == 0)
        amounts[AMOUNT_GPU_MEASURED] = amounts[AMOUNT_GPU_USED] = 0;
    for (unsigned n = 0; n < record->nodes->len; n++) {
        const GArray *gpus = ((const struct part *)record->nodes->pdata[n])->gpus;
        for (unsigned g = 0; g < gpus->len; g++)
            split_off(charge, &g_array_index(gpus, struct part_gpu, g), values[RECORD_WALL]);
    }
}

double charge_part_in(const struct charge *charge, double since, double until)
{
    if (charge->end == charge->start)
        return charge->start >= since && charge->start < until ? 1 : UNKNOWN;
    double inside = fmin(charge->end, until) - fmax(charge->start, since);
    return inside > 0 ? inside / (charge->end - charge->start) : UNKNOWN;
}

double usage_day(const store_t *store, double time)
{
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc((gint64)CLAMP(time, 0, 1e11));
    g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, store->day_zone);
    int year, month, day;
    g_date_time_get_ymd(local, &year, &month, &day);
    g_autoptr(GDateTime) midnight = g_date_time_new(store->day_zone, year, month, day, 0, 0, 0);
    return (double)g_date_time_to_unix(midnight);
}

double usage_next_day(const store_t *store, double day)
{
    /* A day has from 23 to 25 hours. */
    return usage_day(store, day + 36 * 3600);
}

static void book_line(store_t *store, const struct charge *charge, unsigned index, double day,
                      double part, int sign)
{
    const struct charge_line *line = &g_array_index(charge->lines, struct charge_line, index);
    int64_t known_amounts = index == 0 ? (int64_t)(charge->energy_marks << ENERGY_MARKS_SHIFT) : 0;
    struct sql_value sums[AMOUNT_COUNT];
    for (int a = 0; a < AMOUNT_COUNT; a++) {
        known_amounts |= known(line->amounts[a]) << a;
        sums[a] = sql_real(sign * round(known_or(line->amounts[a], 0) * part * AMOUNT_SCALE));
    }
    bool started = charge->start >= day;
    sql_run(store->db,
            "INSERT INTO usage_days AS d VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12,"
            " $13, $14, $15, $16, $17)"
            " ON CONFLICT (day, cluster, user_name, account, queue, gpu_model, known) DO UPDATE SET"
            " entries = d.entries + $8, started = d.started + $9, carried = d.carried + $10,"
            " cpu_held = d.cpu_held + $11, cpu_measured = d.cpu_measured + $12,"
            " cpu_used = d.cpu_used + $13, gpu_held = d.gpu_held + $14,"
            " gpu_measured = d.gpu_measured + $15, gpu_used = d.gpu_used + $16,"
            " energy = d.energy + $17",
            sql_integer((int64_t)day), sql_text(charge->cluster ?: ""),
            sql_text(charge->user ?: ""), sql_text(charge->account ?: ""),
            sql_text(charge->queue ?: ""), sql_text(line->gpu_model), sql_integer(known_amounts),
            sql_integer(sign), sql_integer(index == 0 && started ? sign : 0),
            sql_integer(index == 0 && !started ? sign : 0), sums[0], sums[1], sums[2], sums[3],
            sums[4], sums[5], sums[6]);
}

void charge_book(store_t *store, const struct charge *charge, int sign)
{
    if (!charge->booked)
        return;
    double day = usage_day(store, charge->start), next;
    while (day <= charge->end && (next = usage_next_day(store, day)) > day) {
        double part = charge_part_in(charge, day, next);
        for (unsigned i = 0; known(part) && i < charge->lines->len; i++)
            book_line(store, charge, i, day, part, sign);
        day = next;
    }
}
