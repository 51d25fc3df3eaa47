#include "node/sources/gpu/nvidia/module.h"

#include <string.h>

#include "node/sources/gpu/device.h"
#include "util/number.h"

#define MODULE_CARDS "proc/driver/nvidia/gpus"

bool nvidia_module_is_loaded(const root *node)
{
    return root_exists(node, "proc/driver/nvidia");
}

static void read_information(struct gpu *card, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 100);
    for (char **line = lines; *line; line++) {
        char *value = strchr(*line, ':');
        if (!value)
            continue;
        *value++ = '\0';
        g_strstrip(value);
        if (g_str_equal(*line, "Model"))
            gpu_set_text(card->model, value);
        else if (g_str_equal(*line, "GPU UUID"))
            gpu_set_uuid(card, value);
        else if (g_str_equal(*line, "Device Minor"))
            card->minor = gpu_number(parse_count(value));
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

struct gpu_reading *nvidia_module_cards(const root *node)
{
    struct gpu_reading *reading = gpu_reading_new();
    g_autoptr(GPtrArray) addresses = root_list(node, ROOT_FOLDERS, MODULE_CARDS);
    if (!addresses)
        return reading;
    g_ptr_array_sort(addresses, by_name); /* NVML's order */
    for (unsigned i = 0; i < MIN(addresses->len, GPU_CARD_LIMIT); i++) {
        const char *address = addresses->pdata[i];
        struct gpu *card = gpu_card_new((int)i);
        card->values[GPU_UP] = 0;
        gpu_set_pci(card, address);
        g_autofree char *text = root_read(node, MODULE_CARDS "/%s/information", address);
        if (text)
            read_information(card, text);
        g_ptr_array_add(reading->gpus, card);
    }
    return reading;
}

bool nvidia_module_has_dropped(const root *node, const struct gpu *card)
{
    return *card->pci && root_exists(node, MODULE_CARDS) &&
           !root_exists(node, MODULE_CARDS "/%s", card->pci);
}
