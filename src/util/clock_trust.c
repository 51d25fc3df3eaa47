#include "util/clock_trust.h"

#include "util/clock.h"
#include "util/log.h"
#include "util/number.h"
#include "util/units.h"

#define JUMP_SECONDS 10
/* A batch can be in transit for a while, so a single node must differ by more than this. */
#define SURELY_WRONG_SECONDS 60

static bool agree(double offset, double other)
{
    return fabs(offset - other) <= JUMP_SECONDS;
}

static void count_anew(struct clock_trust *self, double steady)
{
    self->doubted_since = steady;
    self->for_ours = self->for_machine = 0;
}

static void follow_machine(struct clock_trust *self, double steady)
{
    log_info("recorded times follow this machine's clock again");
    self->offset = self->machine_offset;
    self->unbroken_since = steady;
    self->confirmed = self->for_machine > 0;
    count_anew(self, steady);
}

struct clock_trust clock_trust_new(double steady, double wall)
{
    return (struct clock_trust){ .offset = wall - steady,
                                 .machine_offset = wall - steady,
                                 .unbroken_since = steady };
}

static void note_jump(struct clock_trust *self, double steady, double jump)
{
    count_anew(self, steady);
    if (agree(self->machine_offset, self->offset))
        log_info("this machine's clock is right again");
    else
        log_warning(
            "this machine's clock has jumped %s by %s; recorded times ignore the jump, and follow "
            "the clock after %d minutes unless the nodes' clocks say that it is wrong",
            jump > 0 ? "ahead" : "back", units_duration(round(fabs(jump))).text,
            CLOCK_DOUBT_SECONDS / 60);
}

double clock_trust_read(struct clock_trust *self, double steady, double wall)
{
    double before = self->machine_offset;
    self->machine_offset = wall - steady;
    if (!agree(self->machine_offset, before))
        note_jump(self, steady, self->machine_offset - before);
    bool due = steady - self->doubted_since >= CLOCK_DOUBT_SECONDS;
    if (agree(self->machine_offset, self->offset))
        self->offset = self->machine_offset;
    else if (due && self->for_ours <= self->for_machine)
        follow_machine(self, steady);
    else if (due)
        count_anew(self, steady);
    return steady + self->offset;
}

/* For a hub that was started with a wrong clock, and so has seen no jump. */
static void follow_node(struct clock_trust *self, double steady, double offset)
{
    double error = self->machine_offset - offset;
    log_warning("this machine's clock is %s %s the nodes' clocks and the stored dates; recorded "
                "times go by "
                "those until it is set",
                units_duration(round(fabs(error))).text, error > 0 ? "ahead of" : "behind");
    self->offset = offset;
    self->unbroken_since = steady;
    count_anew(self, steady);
    self->for_ours = 1;
}

double clock_trust_hear(struct clock_trust *self, double steady, double ahead, bool proven)
{
    double before = self->offset, node = before + ahead;
    bool ours = agree(node, before), machine = agree(node, self->machine_offset);
    self->confirmed |= ours && machine;
    self->for_ours += ours && !machine;
    self->for_machine += machine && !ours;
    if (ours)
        return 0;
    bool outvoted = !self->confirmed && self->for_machine > self->for_ours;
    if (machine && (proven || outvoted))
        follow_machine(self, steady);
    else if (proven && !self->confirmed && self->for_ours <= 1 &&
             fabs(ahead) > SURELY_WRONG_SECONDS)
        follow_node(self, steady, node);
    return self->offset - before;
}

static GMutex lock;
static struct clock_trust trust = { .offset = UNKNOWN };

/* Brings the program's state up to date, and returns the steady time. The caller has the lock. */
static double update(void)
{
    double steady, wall;
    /* A process that is stopped between the two readings would see a jump. */
    do {
        steady = clock_steady();
        wall = clock_wall();
    } while (clock_steady() - steady > 0.1);
    if (!known(trust.offset))
        trust = clock_trust_new(steady, wall);
    clock_trust_read(&trust, steady, wall);
    return steady;
}

double clock_trusted(void)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    double steady = update();
    return steady + trust.offset;
}

double clock_trusted_for(void)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    double steady = update();
    return steady - trust.unbroken_since;
}

double clock_trusted_hear(double ahead, bool proven)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    return clock_trust_hear(&trust, update(), ahead, proven);
}
