#include "node/sources/gpu/nvidia/smi/document.h"

#include <expat.h>
#include <string.h>

#include "node/sources/gpu/device.h"
#include "node/sources/gpu/nvidia/smi/fields.h"
#include "node/sources/gpu/nvidia/smi/processes.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#define DEPTH_LIMIT 32
#define QUOTE_LIMIT 200
#define ROOT_PATH "/nvidia_smi_log"
#define CARD_PATH ROOT_PATH "/gpu"

/* A further output of nvidia-smi, which is fetched when it is first needed. */
struct extra {
    const char *const *arguments;
    bool fetched;
    char *text;
};

struct source {
    smi_runner *run;
    void *data;
    struct extra devices, computing;
};

struct parse {
    XML_Parser parser;
    struct source *source;
    struct gpu_reading *reading;
    GHashTable *entries;  /* each card's processes, by where its tag stands in the parsed text */
    const GArray *listed; /* the present card's */
    int only_card;        /* the index of a card that was asked for by itself, or -1 */
    const char *refusal;
    GString *path, *text;
    int depth, cards;
    double attached;
    struct smi_card card;
};

static const char *fetch(const struct source *source, struct extra *extra)
{
    if (!extra->fetched)
        extra->text = source->run(extra->arguments, source->data);
    extra->fetched = true;
    return extra->text;
}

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

static void begin_card(struct parse *parse, const char **attributes)
{
    if (attributes[0] && g_str_equal(attributes[0], "id"))
        g_strlcpy(parse->card.texts[SMI_PCI], attributes[1], GPU_TEXT_SIZE);
    parse->listed = g_hash_table_lookup(parse->entries,
                                        GSIZE_TO_POINTER(XML_GetCurrentByteIndex(parse->parser)));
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
    else if (g_str_equal(parse->path->str, CARD_PATH))
        begin_card(parse, attributes);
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
    if (parse->cards >= parse->attached || (parse->only_card >= 0 && parse->cards > 0)) {
        refuse(parse, "it has more GPUs than it says are attached");
        return;
    }
    struct source *source = parse->source;
    GPtrArray *gpus = parse->reading->gpus;
    unsigned first = gpus->len;
    smi_card_finish(&parse->card, MAX(parse->only_card, 0) + parse->cards++,
                    parse->card.mig_devices->len ? fetch(source, &source->devices) : NULL, gpus);
    if (parse->listed && parse->listed->len > 0)
        smi_add_processes((struct gpu **)gpus->pdata + first, gpus->len - first, parse->listed,
                          fetch(source, &source->computing));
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

/* Returns a copy of the text without the process entries, which go into entries. With one_card,
 * whatever looks like the tag of a second card is part of a process's name. */
static GString *without_processes(const char *text, bool one_card, GHashTable *entries)
{
    GString *clean = g_string_new(NULL);
    for (const char *at = text, *end; *at; at = end) {
        bool is_last = one_card && text_after(at, SMI_CARD_TAG);
        end = (is_last ? NULL : strstr(at + 1, SMI_CARD_TAG)) ?: at + strlen(at);
        void *place = GSIZE_TO_POINTER(clean->len);
        g_hash_table_insert(entries, place, smi_cut_processes(at, end - at, clean));
    }
    return clean;
}

/* index is -1 for the document of all cards, or else the index of the one card that it
 * describes. */
static struct gpu_reading *parse_xml(const char *document, int index, struct source *source,
                                     GError **error)
{
    document += strspn(document, " \t\r\n");
    if (*document != '<') {
        fail_with(error, "it printed \"%.*s\"", (int)MIN(strcspn(document, "\n"), QUOTE_LIMIT),
                  document);
        return NULL;
    }
    g_autoptr(GHashTable) entries =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GString) xml = without_processes(document, index >= 0, entries);
    g_autoptr(gpu_reading) reading = gpu_reading_new();
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    struct parse parse = { .parser = XML_ParserCreate(NULL),
                           .source = source,
                           .reading = reading,
                           .entries = entries,
                           .only_card = index,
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

/* A process's name can imitate a card's tag, but it cannot remove one or change the count of cards,
 * which comes first. Returns that count if some tags may be imitations, and else 0. */
static int count_cards_in_doubt(const char *text)
{
    const char *processes = strstr(text, SMI_PROCESS_TAG), *at = strstr(text, "<attached_gpus>");
    uint64_t attached, tags = 0;
    if (!processes || !strstr(processes, SMI_CARD_TAG) || !at ||
        (at += strlen("<attached_gpus>"), !scan_digits(&at, &attached)))
        return 0;
    for (; (at = strstr(at, SMI_CARD_TAG)); at++)
        tags++;
    return tags == attached ? 0 : (int)MIN(attached, GPU_CARD_LIMIT);
}

/* Asks for each card separately: all of its values then come before the first process's name. */
static struct gpu_reading *read_one_by_one(int count, struct source *source, GError **error)
{
    struct gpu_reading *all = NULL;
    for (int index = 0; index < count; index++) {
        g_autofree char *number = g_strdup_printf("%d", index);
        g_autofree char *text =
            source->run((const char *[]){ "-q", "-x", "-i", number, NULL }, source->data);
        g_autoptr(gpu_reading) one = text ? parse_xml(text, index, source, NULL) : NULL;
        if (!all)
            all = g_steal_pointer(&one);
        for (unsigned i = 0; one && i < one->gpus->len; i++)
            g_ptr_array_add(all->gpus, g_steal_pointer(&one->gpus->pdata[i]));
    }
    if (!all)
        fail_with(error,
                  "attached_gpus does not match the GPUs listed, and querying each with -i failed");
    return all;
}

struct gpu_reading *smi_parse(const char *text, smi_runner *run, void *data, GError **error)
{
    struct source source = {
        .run = run,
        .data = data,
        .devices.arguments = (const char *[]){ "-L", NULL },
        .computing.arguments = (const char *[]){ "--query-compute-apps=gpu_bus_id,pid,used_memory",
                                                 "--format=csv,noheader,nounits", NULL },
    };
    int in_doubt = count_cards_in_doubt(text);
    struct gpu_reading *reading =
        in_doubt ? read_one_by_one(in_doubt, &source, error) : parse_xml(text, -1, &source, error);
    g_free(source.devices.text);
    g_free(source.computing.text);
    return reading;
}
