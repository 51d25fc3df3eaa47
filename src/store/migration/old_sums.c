#include "store/migration/old_sums.h"

#include "util/number.h"

#define KEY "day, cluster, user_name, account, queue, gpu_model, known"
#define SELECT_SUMS                                                                                \
    "SELECT " KEY ", entries, started, carried, cpu_held, cpu_measured, cpu_used, gpu_held,"       \
    " gpu_measured, gpu_used, energy FROM usage_days"
#define FIRST_FEW " ORDER BY " KEY " LIMIT 50"
#define FIRST_AMOUNT_COLUMN 10
/* The column `known` has a bit for each amount, and the energy marks from this bit on. */
#define ENERGY_MARKS_SHIFT 16

static char *text_at(sql_rows *rows, int column)
{
    const char *text = sql_get_text(rows, column);
    return text && *text ? (char *)text : NULL;
}

static bool visit_rows(sql_rows *query, day_visit *visit, void *data)
{
    g_autoptr(sql_rows) rows = query;
    bool found = false;
    for (; sql_next(rows); found = true) {
        uint64_t marks = sql_get_integer(rows, 6);
        const struct labels labels = { .cluster = text_at(rows, 1),
                                       .user = text_at(rows, 2),
                                       .account = text_at(rows, 3),
                                       .queue = text_at(rows, 4),
                                       .gpu_model = text_at(rows, 5),
                                       .uid = UNKNOWN,
                                       .energy_marks = marks >> ENERGY_MARKS_SHIFT };
        struct sum sum = { .lines = sql_get_integer(rows, 7),
                           .started = sql_get_integer(rows, 8),
                           .carried = sql_get_integer(rows, 9) };
        for (int a = 0; a <= AMOUNT_ENERGY; a++) {
            sum.amounts[a].lines = marks & 1U << a ? sum.lines : 0;
            sum.amounts[a].total = sum_steps(sql_get_real(rows, FIRST_AMOUNT_COLUMN + a));
        }
        if (sum.lines)
            visit(sql_get_integer(rows, 0), &labels, &sum, data);
    }
    return found;
}

void old_sums_each(store_t *store, int64_t since, int64_t until, day_visit *visit, void *data)
{
    visit_rows(sql_query(store->db, SELECT_SUMS " WHERE day >= $1 AND day < $2", sql_integer(since),
                         sql_integer(until)),
               visit, data);
}

double old_sums_next_day(store_t *store, int64_t since)
{
    return sql_number(store->db, "SELECT min(day) FROM usage_days WHERE day >= $1",
                      sql_integer(since));
}

bool old_sums_take(store_t *store, day_visit *visit, void *data)
{
    if (!visit_rows(sql_query_with(store->db, SELECT_SUMS FIRST_FEW, NULL, 0), visit, data))
        return false;
    sql_script(store->db, "DELETE FROM usage_days WHERE (" KEY ") IN"
                          " (SELECT " KEY " FROM usage_days" FIRST_FEW ")");
    return true;
}
