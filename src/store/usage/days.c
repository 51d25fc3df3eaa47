#include "store/usage/days.h"

#include <math.h>

#define QUARTER_HOUR 900

double day_of(const store_t *store, double time)
{
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc((gint64)CLAMP(time, 0, 1e11));
    g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, store->day_zone);
    int year, month, day;
    g_date_time_get_ymd(local, &year, &month, &day);
    g_autoptr(GDateTime) midnight = g_date_time_new(store->day_zone, year, month, day, 0, 0, 0);
    return (double)g_date_time_to_unix(midnight);
}

double day_after(const store_t *store, double day)
{
    /* A day has from 23 to 25 hours. */
    return day_of(store, day + 36 * 3600);
}

bool days_differ(const store_t *store, double earlier, double later)
{
    /* In every zone, midnight is at a full quarter of an hour. */
    return floor(earlier / QUARTER_HOUR) != floor(later / QUARTER_HOUR) &&
           day_of(store, earlier) != day_of(store, later);
}
