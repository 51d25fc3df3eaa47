/* Parses one line of Open MPI's usNIC statistics. */
#include "cli/fabric/usnic/usnic.h"

#include <string.h>

#include "util/number.h"
#include "util/text.h"

#define MARK ":MCW:"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-."

/* In these patterns # is a number, ? is the letter of a self-check, and a space is any space. */
#define SENDS "ST(P+D)/F/C/R(T+F)/A:#(#+#)/#/#/#(#+#)/#,"
#define RECEIVES                                                                                   \
    " RcvTot/Chk/F/C/L/H/D/BF/A:#/?"                                                               \
    "?/#/#/#+#/#/#/#"
#define COMPLETIONS " Comp:T(A/F/C/R)#(#/#/#/#),"
#define ERRORS " OA/DA#/# CRC:#"
#define MESSAGES " PML S/CB/Diff:#/#= "
#define WINDOWS " PML S:0, Win!A/R:#/##/#"

/* The places of the numbers in SENDS and RECEIVES, and in ERRORS. */
enum { AT_SENDS, AT_RESENDS = 5, AT_TIMEOUT, AT_FAST, AT_RECEIVES = 9, AT_LOW = 12, AT_HIGH };
enum { AT_DUPLICATES = AT_HIGH + 1, AT_BAD, MOST_NUMBERS = AT_BAD + 2, AT_CRC = 2 };

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " \t");
}

/* Returns the text after the pattern, or NULL if it does not match or at is NULL. */
static const char *match(const char *at, const char *pattern, double *numbers)
{
    for (; at && *pattern; pattern++) {
        uint64_t number;
        if (*pattern == ' ' || *pattern == '#')
            at = skip_spaces(at);
        if (*pattern == '#' && scan_digits(&at, &number))
            *numbers++ = (double)number;
        else if (*pattern == '?')
            at = *at == 'g' || *at == 'B' ? at + 1 : NULL;
        else if (*pattern != ' ')
            at = *pattern != '#' && *at == *pattern ? at + 1 : NULL;
    }
    return at;
}

/* The difference is the line's last field, so it also tells whether the line was cut. */
static const char *match_tail(const char *at)
{
    double numbers[4];
    const char *end = match(at, MESSAGES, numbers);
    if (!end)
        return match(at, WINDOWS, numbers);
    double sign = *end == '-' ? -1 : 1;
    end = match(end + (sign < 0), "#", &numbers[2]);
    return end && numbers[0] - numbers[1] == sign * numbers[2] ? end : NULL;
}

static bool parse_counts(const char *at, double *counts)
{
    double numbers[MOST_NUMBERS] = { 0 }, errors[5] = { 0 };
    at = match(at, SENDS RECEIVES, numbers);
    at = match_tail(match(match(at, COMPLETIONS, errors) ?: at, ERRORS, errors));
    if (!at || *skip_spaces(at))
        return false;
    counts[USNIC_SENDS] = numbers[AT_SENDS];
    counts[USNIC_RESENDS] = numbers[AT_RESENDS];
    counts[USNIC_TIMEOUT_RESENDS] = numbers[AT_TIMEOUT];
    counts[USNIC_FAST_RESENDS] = numbers[AT_FAST];
    counts[USNIC_RECEIVES] = numbers[AT_RECEIVES];
    counts[USNIC_OUT_OF_WINDOW] = numbers[AT_LOW] + numbers[AT_HIGH];
    counts[USNIC_DUPLICATES] = numbers[AT_DUPLICATES];
    counts[USNIC_BAD_FRAGMENTS] = numbers[AT_BAD];
    counts[USNIC_CRC_ERRORS] = errors[AT_CRC];
    return true;
}

/* Copies the name that the text begins with, and returns what follows it; or NULL. */
static const char *take_name(const char *at, char *name, size_t size)
{
    size_t length = at ? strspn(at, NAME_CHARACTERS) : 0;
    if (length == 0 || length >= size)
        return NULL;
    g_strlcpy(name, at, length + 1);
    return at + length;
}

/* Reads "[host:pid] report:MCW:rank," and returns what follows. */
static const char *parse_origin(const char *text, const char *mark, struct usnic_line *line)
{
    const char *at = memrchr(text, '[', mark - text);
    double pid = 0, rank = 0;
    at = match(take_name(at ? at + 1 : NULL, line->host, sizeof line->host), ":#] ", &pid);
    if (!at)
        return NULL;
    line->report = text_after(at, "final") ? INFINITY : UNKNOWN;
    at = text_after(at, "final") ?: text_after(at, "manual") ?: match(at, "#", &line->report);
    at = match(at, MARK "#, ", &rank);
    if (pid > G_MAXINT || rank > G_MAXINT)
        return NULL;
    line->pid = (int)pid;
    line->rank = (int)rank;
    return at;
}

bool usnic_parse(const char *text, struct usnic_line *line)
{
    *line = (struct usnic_line){ 0 };
    const char *mark = g_strrstr(text, MARK);
    const char *at = mark ? parse_origin(text, mark, line) : NULL;
    if (at && !text_after(at, "ST("))
        at = match(take_name(at, line->device, sizeof line->device), ", ", NULL);
    return parse_counts(at, line->counts);
}

unsigned usnic_count_starts(const char *text)
{
    unsigned count = 0;
    for (const char *at = text; (at = strstr(at, MARK)); at++)
        count++;
    return count;
}
