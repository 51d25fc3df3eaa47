#include "store/usage/curves.h"

#include "store/jobs/sessions.h"
#include "store/series/chunk.h"
#include "store/series/series.h"
#include "store/usage/days.h"

#define DEFAULT_INTERVAL 10
#define OF_SESSION "FROM curves WHERE node = $1 AND part_key = $2 AND watch = $3"

static void decode(store_t *store, const void *bytes, size_t size, struct curve *curve)
{
    if (!curve_decode(bytes, size, curve))
        sql_fail(store->db, "a row is damaged; restore the database from a backup");
}

static void decode_own(store_t *store, const struct job_usage *usage, struct curve *curve)
{
    size_t size = 0;
    const void *bytes = usage->curve ? g_bytes_get_data(usage->curve, &size) : NULL;
    decode(store, bytes, size, curve);
}

/* False if there is no more. */
static bool next_piece(store_t *store, sql_rows *rows, struct curve *piece)
{
    piece->count = 0;
    if (sql_next(rows))
        decode(store, sql_get_bytes(rows, 0).bytes, sql_get_bytes(rows, 0).size, piece);
    return piece->count > 0;
}

/* The first piece that ends at the time or later. */
static bool find_piece(store_t *store, int64_t node, const struct job_usage *usage, double time,
                       struct curve *piece)
{
    g_autoptr(sql_rows) rows = sql_query(
        store->db, "SELECT data " OF_SESSION " AND last_at >= $4 ORDER BY last_at LIMIT 1",
        sql_integer(node), sql_integer(usage->key), sql_integer(usage->session),
        sql_integer(series_milliseconds(time)));
    return next_piece(store, rows, piece);
}

static double end_of(const struct curve *curve)
{
    return curve->knots[curve->count - 1].time;
}

void curves_store_piece(store_t *store, int64_t node, const struct job_usage *usage,
                        const struct curve *piece)
{
    g_autoptr(GBytes) bytes = curve_encode(piece);
    sql_run(store->db,
            "INSERT INTO curves (node, part_key, watch, last_at, midnight, data)"
            " VALUES ($1, $2, $3, $4, $5, $6)",
            sql_integer(node), sql_integer(usage->key), sql_integer(usage->session),
            sql_integer(series_milliseconds(end_of(piece))),
            sql_integer(days_differ(store, piece->knots[0].time, end_of(piece))),
            { SQL_BYTES, .bytes = g_bytes_get_data(bytes, NULL), .size = g_bytes_get_size(bytes) });
}

void curves_extend(store_t *store, int64_t node, const struct job_usage *usage, struct curve *curve,
                   const struct knot *last, const struct knot *next, double interval)
{
    if (days_differ(store, last->time, next->time)) {
        curve_add_knot(curve, last);
        curve_add_knot(curve, next);
    } else {
        curve_extend(curve, usage, last, next, interval);
    }
    if (curve->count < CURVE_KNOTS)
        return;
    curves_store_piece(store, node, usage, curve);
    curve_restart(curve);
}

void curves_follow(store_t *store, int64_t node, struct job_usage *usage,
                   const struct job_usage *earlier, double interval)
{
    struct curve curve;
    struct knot last = knot_of(earlier), next = knot_of(usage);
    decode_own(store, earlier, &curve);
    if (next.time > last.time && curve.count < CURVE_KNOTS)
        curves_extend(store, node, usage, &curve, &last, &next,
                      interval > 0 ? interval : DEFAULT_INTERVAL);
    g_bytes_unref(usage->curve);
    usage->curve = curve.count ? curve_encode(&curve) : NULL;
}

struct knot curves_first_knot(store_t *store, int64_t node, const struct job_usage *usage)
{
    struct curve curve;
    if (!find_piece(store, node, usage, 0, &curve))
        decode_own(store, usage, &curve);
    return curve.count ? curve.knots[0] : knot_of(usage);
}

/* Goes through one session's curve, forwards in time. */
struct reader {
    store_t *store;
    int64_t node;
    const struct job_usage *usage;
    struct curve own, piece;
    sql_rows *midnights; /* the pieces that span a midnight, or NULL */
    bool many, past_pieces;
};

/* The piece of the curve that contains the time, or else the next piece. */
static const struct curve *knots_near(struct reader *self, double time)
{
    const struct job_usage *usage = self->usage;
    struct curve *piece = &self->piece;
    if (self->past_pieces || time >= self->own.knots[0].time)
        return &self->own;
    if (piece->count && time <= end_of(piece))
        return piece;
    /* A midnight before the session began is in no piece. */
    if (self->many && time > usage->first_seen) {
        if (!self->midnights)
            self->midnights = sql_query(
                self->store->db, "SELECT data " OF_SESSION " AND midnight = 1 ORDER BY last_at",
                sql_integer(self->node), sql_integer(usage->key), sql_integer(usage->session));
        while ((self->many = next_piece(self->store, self->midnights, piece)) &&
               end_of(piece) < time)
            continue;
        if (self->many && piece->knots[0].time <= time)
            return piece;
    }
    self->past_pieces = !find_piece(self->store, self->node, usage, time, piece);
    return self->past_pieces ? &self->own : piece;
}

/* Adds what the session has gained in each total by the time. CPU time counts on from the previous
 * session, if there was one, and else from the job's start. */
static void add_gains(struct reader *self, const struct knot *before, double time, double *sums)
{
    if (time <= before->time)
        return;
    const struct curve *curve = knots_near(self, time);
    const struct knot *first = &curve->knots[0], *last = &self->own.knots[self->own.count - 1];
    for (int v = 0; v < CURVE_VALUE_COUNT; v++) {
        double base = v == CURVE_CPU_USED ? before->values[v] : 0;
        double since = v == CURVE_CPU_USED ? before->time : self->usage->first_seen;
        double gain = time >= first->time ? curve_value_at(curve, v, time) - base
                      : time > since
                          ? (first->values[v] - base) * (time - since) / (first->time - since)
                          : 0;
        /* A total falls when a GPU turns out not to have been the job's. */
        sums[v] += fmax(fmin(gain, last->values[v] - base), 0);
    }
}

/* A run's totals at some time. */
struct totals {
    double time, values[CURVE_VALUE_COUNT], cpu_measured;
};

static void add_session(store_t *store, int64_t node, const struct job_usage *usage,
                        const struct knot *before, struct totals *totals, unsigned count)
{
    struct reader reader = { store, node, usage, .many = count > 2 };
    struct knot last = knot_of(usage);
    decode_own(store, usage, &reader.own);
    curve_add_knot(&reader.own, &last);
    for (unsigned i = 0; i < count; i++)
        add_gains(&reader, before, totals[i].time, totals[i].values);
    sql_finish(reader.midnights);
}

/* The kernel counts from the job's start, so a node's CPUs count as measured from then until the
 * job was last seen there. */
static void add_measured(const struct charge *charge, const struct job_usage *latest,
                         struct totals *totals, unsigned count)
{
    bool to_the_end =
        latest->flags & JOB_USAGE_ENDED || (!(latest->flags & JOB_USAGE_CLOSED) && !charge->booked);
    double until = to_the_end ? charge->end : fmin(latest->end, charge->end);
    for (unsigned i = 0; known(latest->values[JOB_CPU_SECONDS]) && i < count; i++)
        totals[i].cpu_measured += known_or(latest->values[JOB_CPUS], 1) *
                                  fmax(fmin(totals[i].time, until) - charge->start, 0);
}

static void add_run(store_t *store, int64_t job, const struct charge *charge, struct totals *totals,
                    unsigned count)
{
    g_autoptr(GArray) sessions = sessions_load(store, job);
    const struct job_usage *latest = NULL;
    struct knot before = { 0 };
    for (unsigned i = 0; i < sessions->len; i++) {
        const struct session *session = &g_array_index(sessions, struct session, i);
        const struct job_usage *usage = session->usage;
        if (i == 0 || !session_continues(session, session - 1))
            before = (struct knot){ .time = usage->start };
        add_session(store, session->node, usage, &before, totals, count);
        before.time = usage->end;
        before.values[CURVE_CPU_USED] =
            fmax(before.values[CURVE_CPU_USED], usage->values[JOB_CPU_SECONDS]);
        if (!latest || usage->end >= latest->end)
            latest = usage;
        if (i + 1 == sessions->len || session[1].node != session->node)
            add_measured(charge, g_steal_pointer(&latest), totals, count);
    }
}

void curves_mark(store_t *store, int64_t job, struct charge *charge, const double *times,
                 unsigned count)
{
    static const struct {
        enum amount amount;
        enum curve_value value;
    } followers[] = {
        { AMOUNT_CPU_USED, CURVE_CPU_USED },
        { AMOUNT_CPU_USED_UNHELD, CURVE_CPU_USED },
        { AMOUNT_GPU_MEASURED, CURVE_GPU_MEASURED },
        { AMOUNT_GPU_USED, CURVE_GPU_USED },
        { AMOUNT_ENERGY, CURVE_ENERGY },
    };
    if (!count || !charge->sampled)
        return;
    g_autofree struct totals *totals = g_new0(struct totals, count + 1);
    for (unsigned i = 0; i < count; i++)
        totals[i].time = times[i];
    /* The job usages of a running job can be more recent than its charge. */
    struct totals *whole = &totals[count];
    whole->time = charge->booked ? INFINITY : charge->end;
    add_run(store, job, charge, totals, count + 1);
    for (unsigned i = 0; i < count; i++) {
        struct charge_mark mark = { .time = times[i] };
        set_unknown(mark.shares, AMOUNT_COUNT);
        for (size_t f = 0; f < G_N_ELEMENTS(followers); f++)
            mark.shares[followers[f].amount] =
                totals[i].values[followers[f].value] / whole->values[followers[f].value];
        mark.shares[AMOUNT_CPU_MEASURED] = totals[i].cpu_measured / whole->cpu_measured;
        charge_add_mark(charge, &mark);
    }
}
