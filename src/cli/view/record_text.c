#include "cli/view/record_text.h"

#include <string.h>

#include "util/clock.h"
#include "util/dates.h"
#include "util/number.h"

#define RECENT_SECONDS (180 * 86400)

GTimeZone *record_zone(const json_t *object)
{
    return dates_zone(json_get_text(object, "time_zone"), NULL) ?: dates_zone(NULL, NULL);
}

const char *record_display_id(const json_t *record)
{
    return json_get_text(record, "display_id") ?: json_get_text(record, "id") ?: "-";
}

struct short_text record_time(const json_t *record, const char *key, GTimeZone *zone)
{
    return dates_format(json_get_measure(record, key), zone, DATE_MINUTE);
}

struct short_text record_brief_time(const json_t *record, const char *key, GTimeZone *zone)
{
    double time = json_get_measure(record, key);
    return dates_format(time, zone, time < clock_wall() - RECENT_SECONDS ? DATE_DAY : DATE_BRIEF);
}

static struct short_text with_decimals(double amount, int decimals)
{
    struct short_text result = { "-" };
    if (amount > 0 && amount < 0.005)
        strcpy(result.text, "<0.01");
    else if (known(amount))
        g_snprintf(result.text, sizeof result.text, "%.*f", decimals, amount);
    return result;
}

struct short_text amount_text(double amount)
{
    return with_decimals(amount, amount == 0 || amount >= 99.95 ? 0 : amount >= 0.995 ? 1 : 2);
}

struct short_text money_text(double amount)
{
    return with_decimals(amount, 2);
}

struct short_text mass_text(double grams)
{
    struct short_text result = amount_text(grams >= 1000 ? grams / 1000 : grams);
    g_strlcat(result.text, grams >= 1000 ? " kg" : " g", sizeof result.text);
    return result;
}
