#include "bench/arguments.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/error.h"

static bool takes_value(const GOptionEntry *entries, const char *word)
{
    for (const GOptionEntry *entry = entries; word[0] == '-' && entry->long_name; entry++)
        if (word[1] == '-' ? word[2] && strcmp(word + 2, entry->long_name) == 0
                           : word[1] && word[1] == entry->short_name)
            return entry->arg != G_OPTION_ARG_NONE;
    return false;
}

/* GOption knows neither -nc and -ng, nor a value joined to a short option. */
static GStrv respell(char **argv, const GOptionEntry *entries)
{
    GPtrArray *words = g_ptr_array_new();
    for (; *argv && strcmp(*argv, "--") != 0; argv++) {
        const char *word = strcmp(*argv, "-nc") == 0   ? "--no-cpu"
                           : strcmp(*argv, "-ng") == 0 ? "--no-gpu"
                                                       : *argv;
        bool valued = takes_value(entries, word);
        bool joined = valued && word[1] != '-' && word[2];
        g_ptr_array_add(words, joined ? g_strndup(word, 2) : g_strdup(word));
        if (joined)
            g_ptr_array_add(words, g_strdup(word + 2));
        else if (valued && argv[1])
            g_ptr_array_add(words, g_strdup(*++argv));
    }
    for (; *argv; argv++)
        g_ptr_array_add(words, g_strdup(*argv));
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(words, FALSE);
}

bool arguments_parse(char **argv, const struct command_help *help, const GOptionEntry *entries,
                     GError **error)
{
    g_auto(GStrv) words = respell(argv, entries);
    return command_line_parse(help, entries, &words, error) &&
           (!words[1] || command_line_refuse(help, words[1], error));
}

void arguments_clear(const GOptionEntry *entries)
{
    for (; entries->long_name; entries++)
        if (entries->arg == G_OPTION_ARG_FILENAME)
            g_clear_pointer((char **)entries->arg_data, g_free);
        else if (entries->arg == G_OPTION_ARG_FILENAME_ARRAY)
            g_clear_pointer((GStrv *)entries->arg_data, g_strfreev);
}

bool argument_integer(const char *option, const char *text, int least, int most, int *value,
                      GError **error)
{
    gint64 number = *value;
    if (text && !g_ascii_string_to_signed(text, 10, least, most, &number, NULL))
        return fail_as(error, ERROR_USAGE, "--%s takes a whole number from %d to %d, not \"%s\"",
                       option, least, most, text);
    *value = (int)number;
    return true;
}

GArray *argument_integers(const char *option, char **texts, int least, int most, GError **error)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int));
    for (; texts && *texts; texts++) {
        g_auto(GStrv) items = g_strsplit(**texts ? *texts : ",", ",", 0);
        for (char **item = items; *item; item++) {
            int number = 0;
            if (!argument_integer(option, g_strstrip(*item), least, most, &number, error))
                return NULL;
            unsigned at = numbers->len;
            while (at > 0 && g_array_index(numbers, int, at - 1) >= number)
                at--;
            if (at == numbers->len || g_array_index(numbers, int, at) != number)
                g_array_insert_val(numbers, at, number);
        }
    }
    return g_steal_pointer(&numbers);
}

bool confirm(const char *question, GError **error)
{
    printf("%s [y/N]: ", question);
    fflush(stdout);
    char answer[64];
    bool answered = fgets(answer, sizeof answer, stdin);
    if (!answered || !isatty(STDIN_FILENO))
        putchar('\n');
    if (!answered)
        return fail_with(error, "no answer, so nothing was changed; --yes skips the question");
    g_strstrip(answer);
    return g_ascii_strcasecmp(answer, "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0 ||
           fail_with(error, "nothing was changed");
}
