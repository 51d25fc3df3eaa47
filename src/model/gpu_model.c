#include "model/gpu_model.h"

#include <string.h>

#include "util/number.h"
#include "util/text.h"

enum { GROUP_COMPUTE_SLICES = 1, GROUP_SLICES, GROUP_GIGABYTES };

static GRegex *compiled(GRegex **kept, const char *pattern)
{
    if (g_once_init_enter(kept))
        g_once_init_leave(kept, g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL));
    return *kept;
}

/* How many slices the card that a type names has; unknown if it names none that has MIG. */
static double card_slices(const char *type)
{
    static struct {
        const char *pattern;
        double slices;
        GRegex *regex;
    } cards[] = {
        { "[ah][18]00|h20|b[123]00", 7, NULL },
        { "a30(?!00)|6000", 4, NULL },
        { "pro.?(5000|4500)", 2, NULL },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cards); i++)
        if (g_regex_match(compiled(&cards[i].regex, cards[i].pattern), type, 0, NULL))
            return cards[i].slices;
    return UNKNOWN;
}

/* "3g.20gb", "1c.3g.20gb" or "1g.10gb+me", with any separators. A bare "3g" is a profile only of a
 * card that has MIG: in "k2_4g" it is the memory. */
static GMatchInfo *find_profile(const char *type)
{
    static GRegex *full, *bare;
    GMatchInfo *found;
    if (g_regex_match(compiled(&full, "(?:([1-7])c[._-]?)?([1-7])g[._-]?([0-9]+)g.*"), type, 0,
                      &found))
        return found;
    g_clear_pointer(&found, g_match_info_free);
    if (known(card_slices(type)) &&
        !g_regex_match(compiled(&bare, "()(?<=[._-])([1-7])g(?![a-z0-9]).*"), type, 0, &found))
        g_clear_pointer(&found, g_match_info_free);
    return found;
}

static double number_in(const GMatchInfo *found, int group)
{
    g_autofree char *digits = g_match_info_fetch(found, group);
    return parse_count(digits);
}

double gpu_type_fraction(const char *type)
{
    g_autoptr(GMatchInfo) profile = type ? find_profile(type) : NULL;
    if (!profile)
        return 1;
    double slices = number_in(profile, GROUP_SLICES);
    double each = number_in(profile, GROUP_GIGABYTES) / slices;
    /* The A30 and the RTX PRO 6000 have four slices, of 6 and of 24 GB, and no profile with three.
     * 1g.24gb is also a profile of the H100 with 96 GB, which has seven. */
    bool of_four = slices != 3 && slices <= 4 && (each == 6 || (each == 24 && slices > 1));
    g_autofree char *card = gpu_type_card(type);
    double whole = known_or(card_slices(card), of_four ? 4 : 7);
    return fmin(fmin(slices, number_in(profile, GROUP_COMPUTE_SLICES)) / whole, 1);
}

char *gpu_type_card(const char *type)
{
    g_autoptr(GMatchInfo) profile = find_profile(type);
    int length = (int)strlen(type);
    if (profile)
        g_match_info_fetch_pos(profile, 0, &length, NULL);
    while (profile && length > 0 && strchr("._-", type[length - 1]))
        length--;
    return g_strndup(type, length);
}

static GStrv words_of(const char *name)
{
    static GRegex *between;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_regex_split(compiled(&between, "(?:[ ._/()-]|nvidia|tesla|geforce|amd|instinct)+"),
                         lower, 0);
}

char *gpu_model_key(const char *name)
{
    g_auto(GStrv) words = words_of(name);
    return g_strjoinv("", words);
}

/* The length of the text's prefix that stands for the word: "80g" and "80" stand for "80gb", and
 * "sxm" for "sxm4". */
static size_t length_spelt(const char *text, const char *word)
{
    size_t length = strlen(word), least = length;
    if (g_ascii_isdigit(*word) && g_str_has_suffix(word, "gb"))
        least -= strlen("gb");
    else if (text_after(word, "sxm"))
        least = strlen("sxm");
    for (; length >= least && length > 0; length--)
        if (strncmp(text, word, length) == 0)
            return length;
    return 0;
}

bool gpu_type_fits(const char *type, const char *model)
{
    static const char *const other_model[] = { "ti", "super", "ada", "pro", NULL };
    g_autofree char *key = gpu_model_key(type);
    g_auto(GStrv) words = words_of(model);
    char **number = words;
    while (*number && !strpbrk(*number, "0123456789"))
        number++;
    /* The type must be made of the model's words, in any order. Matched words are emptied. */
    const char *rest = key;
    for (char **word = words; *rest && *word;) {
        size_t length = length_spelt(rest, *word);
        if (length)
            **word = '\0';
        rest += length;
        word = length ? words : word + 1;
    }
    for (char **word = words; *word; word++)
        if (**word && (word == number || g_strv_contains(other_model, *word)))
            return false;
    return *key && !*rest;
}
