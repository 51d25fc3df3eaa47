#include "cli/run/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As numbered in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER = 14,
    STAT_SYSTEM,
    STAT_CHILDREN_USER,
    STAT_CHILDREN_SYSTEM,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_VIRTUAL_SIZE,
    STAT_RESIDENT_PAGES,
    STAT_IGNORED_SIGNALS = 33,
    STAT_FIELD_COUNT
};
#define PF_FORKNOEXEC 0x40

bool process_read(pid_t pid, const char *name, char text[PROCESS_FILE_SIZE])
{
    char path[48];
    g_snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, PROCESS_FILE_SIZE - 1);
    close(fd);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

bool process_stat(pid_t pid, struct process_stat *stat)
{
    char text[PROCESS_FILE_SIZE];
    char *at = process_read(pid, "stat", text) ? strrchr(text, ')') : NULL;
    if (!at || strlen(at) < 4)
        return false;
    char state = at[2];
    at += 3;
    unsigned long long fields[STAT_FIELD_COUNT];
    for (int i = STAT_PARENT; i < STAT_FIELD_COUNT; i++)
        fields[i] = strtoull(at, &at, 10);
    double ticks = (double)sysconf(_SC_CLK_TCK);
    *stat = (struct process_stat){
        .state = state,
        .parent = (pid_t)fields[STAT_PARENT],
        .forked_only = fields[STAT_FLAGS] & PF_FORKNOEXEC,
        .ignores_children = fields[STAT_IGNORED_SIGNALS] >> (SIGCHLD - 1) & 1,
        .user = (double)(fields[STAT_USER] + fields[STAT_CHILDREN_USER]) / ticks,
        .system = (double)(fields[STAT_SYSTEM] + fields[STAT_CHILDREN_SYSTEM]) / ticks,
        .threads = (double)fields[STAT_THREADS],
        .start = (double)fields[STAT_START],
        .virtual_size = (double)fields[STAT_VIRTUAL_SIZE],
        .resident = (double)fields[STAT_RESIDENT_PAGES] * getpagesize(),
    };
    return state != 'X'; /* its parent has waited for it, and has its time */
}

bool process_is_stopped(pid_t pid)
{
    struct process_stat stat;
    return process_stat(pid, &stat) && stat.state == 'T';
}

void processes_list(void (*visit)(pid_t pid, ino_t inode, void *data), void *data)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (g_ascii_isdigit(*entry->d_name))
            visit((pid_t)strtol(entry->d_name, NULL, 10), entry->d_ino, data);
    closedir(folder);
}

struct family {
    pid_t parent, *children;
    unsigned count, limit;
};

static void add_child(pid_t pid, ino_t inode G_GNUC_UNUSED, void *data)
{
    struct family *family = data;
    struct process_stat stat;
    if (family->count < family->limit && process_stat(pid, &stat) && stat.parent == family->parent)
        family->children[family->count++] = pid;
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is written through the struct
unsigned processes_children(pid_t parent, pid_t *children, unsigned limit)
{
    struct family family = { parent, children, 0, limit };
    processes_list(add_child, &family);
    return family.count;
}
