/* Reads {"templates": [...], "variables": {...}}, and prints an array with {"text": ...} or
 * {"error": ...} for each template. */
#include "bench/template/template.h"

int main(void)
{
    g_autoptr(json_t) request = json_loadf(stdin, 0, NULL);
    g_autoptr(json_t) results = json_array();
    size_t index;
    json_t *source;
    json_array_foreach (json_object_get(request, "templates"), index, source) {
        g_autoptr(GError) error = NULL;
        g_autoptr(template) parsed = template_parse(json_string_value(source), &error);
        g_autofree char *text =
            parsed ? template_render(parsed, json_object_get(request, "variables"), &error) : NULL;
        g_autofree char *message = error ? g_utf8_make_valid(error->message, -1) : NULL;
        json_array_append_new(results, json_pack("{ss}", text ? "text" : "error", text ?: message));
    }
    return !request || json_dumpf(results, stdout, 0) != 0;
}
