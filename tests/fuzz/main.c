/* With libFuzzer:  fuzz --target=NAME [libFuzzer's arguments]
 * Without it:      fuzz --target=NAME FILE...   replays the files */
#include "fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/log.h"
#include "util/text.h"

#define TARGET_ROW(name) { "--target=" #name, fuzz_##name },
static const struct {
    const char *flag;
    void (*run)(const GString *input);
} targets[] = { TARGETS(TARGET_ROW) };

static void (*chosen)(const GString *input);
static char *folder;

void broken(const char *why)
{
    g_printerr("broken: %s\n", why);
    abort();
}

/* GLib's own fatal errors end in a trap, for which libFuzzer would keep no input. */
static void break_on_complaint(const char *domain G_GNUC_UNUSED, GLogLevelFlags level,
                               const char *message, void *data G_GNUC_UNUSED)
{
    if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING))
        broken(message);
}

GStrv sections(const GString *input, unsigned count)
{
    GStrv texts = g_strsplit(input->str, "\f", (int)count);
    unsigned found = g_strv_length(texts);
    texts = g_renew(char *, texts, count + 1);
    for (; found < count; found++)
        texts[found] = g_strdup("");
    texts[count] = NULL;
    return texts;
}

bool is_printable(const char *text)
{
    if (text && !g_utf8_validate(text, -1, NULL))
        return false;
    for (const char *at = text; at && *at; at = g_utf8_next_char(at))
        if (g_unichar_iscntrl(g_utf8_get_char(at)))
            return false;
    return true;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
    if (!folder) {
        must(folder = g_dir_make_tmp("jobgauge-fuzz-XXXXXX", NULL));
        must(atexit(remove_folder) == 0);
    }
    return folder;
}

void scratch_write(const char *name, const char *bytes, gssize length)
{
    g_autofree char *path = g_build_filename(scratch_folder(), name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    length = length < 0 ? (gssize)strlen(bytes) : length;
    must(access(parent, F_OK) == 0 || g_mkdir_with_parents(parent, 0700) == 0);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    must(write(fd, bytes, length) == length && ftruncate(fd, length) == 0);
    close(fd);
}

const struct site *scratch_site(void)
{
    static struct site *site;
    if (!site)
        site = site_new(&(struct options){ .root = (char *)scratch_folder(), .hostname = "n1" }, 0);
    return site;
}

static void ignore(const char *message G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    for (size_t i = 0; *argc > 1 && i < G_N_ELEMENTS(targets); i++)
        if (g_str_equal((*argv)[1], targets[i].flag))
            chosen = targets[i].run;
    if (!chosen)
        broken("the first argument must be --target=NAME, with a folder's name in seeds/");
    g_log_set_default_handler(break_on_complaint, NULL);
    log_redirect_warnings(ignore, NULL);
    /* No input may reach this machine's scheduler. */
    g_setenv("PATH", "/nonexistent", TRUE);
    return !setlocale(LC_CTYPE, "C.UTF-8");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* Not g_string_new_len, whose spare room would hide a read past the end. */
    g_autofree char *copy = g_malloc0(size + 1);
    memcpy(copy, bytes, size);
    chosen(&(GString){ copy, size, size + 1 });
    return 0;
}

#ifndef WITH_LIBFUZZER
int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    must(argc > 2);
    for (int i = 2; i < argc; i++) {
        g_autofree char *bytes = NULL;
        size_t size;
        g_printerr("%s\n", argv[i]);
        must(g_file_get_contents(argv[i], &bytes, &size, NULL));
        LLVMFuzzerTestOneInput((const uint8_t *)bytes, size);
    }
    return 0;
}
#endif
