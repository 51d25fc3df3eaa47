#include "store/usage/sum.h"

#include "util/number.h"

struct labels labels_of_line(const struct charge *charge, unsigned line)
{
    return (struct labels){ .cluster = charge->cluster,
                            .user = charge->user,
                            .account = charge->account,
                            .queue = charge->queue,
                            .gpu_model =
                                g_array_index(charge->lines, struct charge_line, line).gpu_model,
                            .uid = charge->uid,
                            .energy_marks = line == 0 ? charge->energy_marks : 0 };
}

void sum_add(struct sum *into, const struct sum *more, int sign)
{
    uint64_t factor = (uint64_t)sign;
    into->lines += factor * more->lines;
    into->started += factor * more->started;
    into->carried += factor * more->carried;
    for (int a = 0; a < AMOUNT_COUNT; a++) {
        into->amounts[a].lines += factor * more->amounts[a].lines;
        into->amounts[a].total += factor * more->amounts[a].total;
    }
}

uint64_t sum_steps(double thousandths)
{
    return (uint64_t)llround(CLAMP(thousandths, -0x1p62, 0x1p62));
}

double sum_amount(const struct sum *sum, enum amount amount)
{
    return sum->amounts[amount].lines ? (double)sum->amounts[amount].total / SUM_SCALE : UNKNOWN;
}
