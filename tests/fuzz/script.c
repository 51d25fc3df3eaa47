/* A user's job script, and a hub's advice for it. */
#include "fuzz.h"

#include "scheduler/script/directives.h"

void fuzz_script(const GString *input)
{
    g_auto(GStrv) texts = sections(input, 3);
    const struct script_format *const script_formats[] = { &slurm_script_format, &lsf_script_format,
                                                           &openpbs_script_format };
    for (size_t i = 0; i < G_N_ELEMENTS(script_formats); i++) {
        g_auto(script_t) script = { 0 }, advice = { 0 };
        g_autoptr(GString) same = g_string_new(NULL), changed = g_string_new(NULL);
        if (!script_read(&script, script_formats[i]->syntax, texts[0], NULL) ||
            !script_read(&advice, script_formats[i]->syntax, texts[1], NULL))
            continue;
        script_write(&script, same);
        must(strcmp(same->str, texts[0]) == 0);
        if (script_formats[i]->apply(&script, &advice, texts[2], NULL))
            script_write(&script, changed);
    }
}
