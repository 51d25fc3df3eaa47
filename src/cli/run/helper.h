/* The supervisor's own child processes. They keep every signal blocked, and die with it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct helper {
    pid_t pid; /* 0 if there is none */
    int channel;
};

/* Forks. Returns true in the new process, whose end of the channel is then in helper. It takes the
 * title in place of our name and arguments, so that what is sent to those by pattern misses it. */
bool helper_fork(struct helper *helper, const char *title, char **argv);

/* Neither waits for the other side to take the message. */
bool helper_send(const struct helper *helper, const void *message, size_t size);
bool helper_receive(const struct helper *helper, void *message, size_t size, double seconds);

/* Lets go of the descriptors that we inherited, but for standard error. A pipe then closes when
 * the command closes it. */
void release_descriptors(void);

/* Has the kernel kill this process once its parent has gone. */
void die_with(pid_t parent);
