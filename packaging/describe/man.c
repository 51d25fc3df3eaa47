#include "describe.h"

/* Each %s of the format, which is roff, takes a text that stays text. */
G_GNUC_PRINTF(2, 3) static void roff(GString *out, const char *format, ...)
{
    va_list texts;
    va_start(texts, format);
    g_auto(GStrv) parts = g_strsplit(format, "%s", 0);
    for (char **part = parts; *part; part++) {
        g_string_append(out, *part);
        for (const char *at = part[1] ? va_arg(texts, const char *) : ""; *at; at++) {
            const char *escape = *at == '\\'   ? "\\e"
                                 : *at == '-'  ? "\\-"
                                 : *at == '\'' ? "\\(aq"
                                 : *at == '~'  ? "\\(ti"
                                               : NULL;
            g_string_append_len(out, escape ?: at, escape ? -1 : 1);
        }
    }
    va_end(texts);
}

static void write_flag(GString *out, const struct flag *flag)
{
    roff(out, ".TP\n");
    if (flag->letter)
        roff(out, "\\fB\\-%s\\fR, ", flag->letter);
    roff(out, "\\fB\\-\\-%s\\fR", flag->name);
    if (flag->placeholder)
        roff(out, " \\fI%s\\fR", flag->placeholder);
    roff(out, "\n\\&%s.\n", flag->help);
    if (flag->fallback)
        roff(out, "The default is \\fB%s\\fR.\n", flag->fallback);
    if (flag->range)
        roff(out, "The value must be %s.\n", flag->range);
    if (flag->variable)
        roff(out, "\\fB%s\\fR sets it too.\n", flag->variable);
}

static void write_examples(GString *out, const struct page *page)
{
    roff(out, ".PP\n.RS 4\n.nf\n");
    for (char **example = page->examples; *example; example++)
        roff(out, "%s\n", *example);
    roff(out, ".fi\n.RE\n");
}

static bool has_common_flags(const struct page *page)
{
    ARRAY_FOREACH (flag, flag, page->flags)
        if (flag->common)
            return true;
    return false;
}

static void write_flags(GString *out, const struct page *page, bool common)
{
    ARRAY_FOREACH (flag, flag, page->flags)
        if (flag->common == common)
            write_flag(out, flag);
}

char *man_command(const struct page *page)
{
    GString *out = g_string_new(NULL);
    g_autofree char *title = g_ascii_strup(page->command, -1);
    roff(out, ".TH JOBGAUGE\\-%s 1 \"\" \"jobgauge %s\"\n", title, JOBGAUGE_VERSION);
    roff(out, ".SH NAME\njobgauge\\-%s \\- %s\n", page->command, page->summary);
    roff(out, ".SH SYNOPSIS\n\\fBjobgauge %s\\fR [\\fIOPTION\\fR...] %s\n", page->command,
         page->operands ?: "");
    roff(out, ".SH EXAMPLES\n");
    write_examples(out, page);
    if (has_common_flags(page))
        roff(out, ".SH COMMON OPTIONS\n");
    write_flags(out, page, true);
    roff(out, ".SH %sOPTIONS\n", has_common_flags(page) ? "OTHER " : "");
    write_flags(out, page, false);
    roff(out, ".SH SEE ALSO\n.BR jobgauge (1),\n.BR jobgauge.conf (5)\n");
    return g_string_free(out, FALSE);
}

char *man_command_list(const GArray *pages)
{
    GString *out = g_string_new(NULL);
    ARRAY_FOREACH (page, page, pages)
        roff(out, ".TP\n.BR jobgauge\\-%s (1)\n\\&%s.\n", page->command, page->summary);
    return g_string_free(out, FALSE);
}

char *man_subcommands(const GArray *pages)
{
    GString *out = g_string_new(NULL);
    ARRAY_FOREACH (page, page, pages) {
        roff(out, ".SS jobgauge %s\n\\&%s.\n", page->command, page->summary);
        write_examples(out, page);
        write_flags(out, page, true);
        write_flags(out, page, false);
    }
    return g_string_free(out, FALSE);
}
