#include "probe/gpu/smi/document.h"

#include <expat.h>
#include <string.h>

#include "probe/gpu/device.h"
#include "probe/gpu/smi/fields.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#define DEPTH_LIMIT 32
#define QUOTE_LIMIT 200
#define ROOT_PATH "/nvidia_smi_log"
#define CARD_PATH ROOT_PATH "/gpu"

struct listing {
    char *(*fetch)(void *data);
    void *data;
    bool fetched;
    char *text;
};

struct parse {
    XML_Parser parser;
    struct listing *listing;
    struct gpu_reading *reading;
    const char *refusal;
    GString *path, *text;
    int depth, cards;
    double attached;
    struct smi_card card;
};

static void refuse(struct parse *parse, const char *why)
{
    parse->refusal = why;
    XML_StopParser(parse->parser, XML_FALSE);
}

static void on_doctype(void *data, const char *name G_GNUC_UNUSED, const char *system G_GNUC_UNUSED,
                       const char *public G_GNUC_UNUSED, int has_declarations)
{
    if (has_declarations)
        refuse(data, "it has declarations of its own, such as entities");
}

static void on_open(void *data, const char *name, const char **attributes)
{
    struct parse *parse = data;
    g_string_append(g_string_append_c(parse->path, '/'), name);
    g_string_truncate(parse->text, 0);
    if (++parse->depth > DEPTH_LIMIT)
        refuse(parse, "it is nested deeper than the limit of " G_STRINGIFY(DEPTH_LIMIT));
    else if (parse->depth == 1 && !g_str_equal(parse->path->str, ROOT_PATH))
        refuse(parse, "its root is not nvidia_smi_log");
    else if (g_str_equal(parse->path->str, CARD_PATH) && attributes[0] &&
             g_str_equal(attributes[0], "id"))
        g_strlcpy(parse->card.texts[SMI_PCI], attributes[1], GPU_TEXT_SIZE);
}

static void on_text(void *data, const char *text, int length)
{
    GString *kept = ((struct parse *)data)->text;
    for (int i = 0; i < length && kept->len < GPU_TEXT_SIZE; i++)
        if (kept->len > 0 || !g_ascii_isspace(text[i]))
            g_string_append_c(kept, text[i]);
}

static void end_card(struct parse *parse)
{
    if (parse->cards == GPU_CARD_LIMIT) {
        refuse(parse, "it has more than the limit of " G_STRINGIFY(GPU_CARD_LIMIT) " GPUs");
        return;
    }
    if (parse->cards >= parse->attached) {
        refuse(parse, "it has more GPUs than it says are attached");
        return;
    }
    struct listing *listing = parse->listing;
    if (parse->card.mig_devices->len > 0 && !listing->fetched) {
        listing->text = listing->fetch(listing->data);
        listing->fetched = true;
    }
    smi_card_finish(&parse->card, parse->cards++, listing->text, parse->reading->gpus);
    smi_card_clear(&parse->card);
    smi_card_init(&parse->card);
}

static void on_close(void *data, const char *name)
{
    struct parse *parse = data;
    const char *path = parse->path->str, *text = g_strchomp(parse->text->str);
    const char *in_card = text_after(path, CARD_PATH "/");
    if (in_card && !smi_card_take(&parse->card, in_card, text))
        refuse(parse, "a GPU has more than the limit of " G_STRINGIFY(
                          GPU_MIG_DEVICE_LIMIT) " MIG devices");
    else if (g_str_equal(path, CARD_PATH))
        end_card(parse);
    else if (g_str_equal(path, ROOT_PATH "/driver_version"))
        gpu_set_text(parse->reading->driver, text);
    else if (g_str_equal(path, ROOT_PATH "/attached_gpus") && !known(parse->attached))
        parse->attached = parse_count(text);
    g_string_truncate(parse->path, parse->path->len - strlen(name) - 1);
    g_string_truncate(parse->text, 0);
    parse->depth--;
}

static struct gpu_reading *parse_xml(const GString *xml, struct listing *listing, GError **error)
{
    g_autoptr(gpu_reading) reading = gpu_reading_new();
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    struct parse parse = { .parser = XML_ParserCreate(NULL),
                           .listing = listing,
                           .reading = reading,
                           .path = path,
                           .text = text,
                           .attached = UNKNOWN };
    smi_card_init(&parse.card);
    XML_SetUserData(parse.parser, &parse);
    XML_SetStartDoctypeDeclHandler(parse.parser, on_doctype);
    XML_SetElementHandler(parse.parser, on_open, on_close);
    XML_SetCharacterDataHandler(parse.parser, on_text);
    bool parsed = XML_Parse(parse.parser, xml->str, (int)xml->len, XML_TRUE) == XML_STATUS_OK;
    if (!parsed)
        fail_with(error, "line %lu: %s", (unsigned long)XML_GetCurrentLineNumber(parse.parser),
                  parse.refusal ? parse.refusal : XML_ErrorString(XML_GetErrorCode(parse.parser)));
    XML_ParserFree(parse.parser);
    smi_card_clear(&parse.card);
    gpu_set_text(reading->backend, "nvidia-smi");
    reading->presence = reading->gpus->len > 0 ? GPUS_LISTED : GPUS_NONE;
    return parsed ? g_steal_pointer(&reading) : NULL;
}

static bool begins_line(const char *text, const char *at)
{
    while (at > text && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    return at == text || at[-1] == '\n';
}

/* The first tag from at on, or the end of the text. */
static const char *find_tag(const char *text, const char *at, const char *tag, bool on_new_line)
{
    size_t length = strlen(tag);
    for (; *at; at++)
        if (*at == '<' && strncmp(at, tag, length) == 0 && (!on_new_line || begins_line(text, at)))
            break;
    return at;
}

/* A copy in which "N/A" stands for the content of each element. As that content may imitate tags,
 * it is taken to reach to the last closing tag before the next line that begins with boundary. */
static GString *without_content(const char *text, const char *open, const char *close,
                                const char *boundary)
{
    GString *copy = g_string_new(NULL);
    const char *at = text;
    for (const char *start; *(start = find_tag(text, at, open, false));) {
        const char *content = start + strlen(open);
        const char *limit = find_tag(text, content, boundary, begins_line(text, start));
        const char *end = limit;
        while (end >= content && strncmp(end, close, strlen(close)) != 0)
            end--;
        g_string_append_len(copy, at, content - at);
        g_string_append(copy, "N/A");
        at = end >= content ? end : limit;
    }
    return g_string_append(copy, at);
}

struct gpu_reading *smi_parse(const char *text, char *(*list_devices)(void *data), void *data,
                              GError **error)
{
    text += strspn(text, " \t\r\n");
    if (*text != '<') {
        fail_with(error, "it printed \"%.*s\"", (int)MIN(strcspn(text, "\n"), QUOTE_LIMIT), text);
        return NULL;
    }
    /* Users choose process names, which may arrive unescaped, so the parser never sees them. If one
     * imitates the document well enough to break it even so, that costs the process lists only. */
    struct listing listing = { .fetch = list_devices, .data = data };
    g_autoptr(GError) first_error = NULL;
    g_autoptr(GString) nameless =
        without_content(text, "<process_name>", "</process_name>", "<process_name>");
    struct gpu_reading *reading = parse_xml(nameless, &listing, &first_error);
    if (!reading && strstr(text, "<process_name>")) {
        g_autoptr(GString) bare = without_content(text, "<processes>", "</processes>", "<gpu id=");
        if ((reading = parse_xml(bare, &listing, NULL)))
            reading->problem = g_strdup("nvidia-smi's lists of processes are garbled, perhaps by "
                                        "the name of one, and are left out");
    }
    g_free(listing.text);
    if (!reading)
        g_propagate_error(error, g_steal_pointer(&first_error));
    return reading;
}
