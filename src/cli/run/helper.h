/* The supervisor's helper processes, which block all signals and die with it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct helper {
    pid_t pid; /* 0 if there is none */
    int channel;
};

/* Forks. Returns true in the child, with its end of the channel in helper. The child replaces its
 * name and arguments with title, so that a pkill meant for jobgauge or the command misses it. */
bool helper_fork(struct helper *helper, const char *title, char **argv);

/* Neither waits for the other side to take the message. */
bool helper_send(const struct helper *helper, const void *message, size_t size);
bool helper_receive(const struct helper *helper, void *message, size_t size, double seconds);

/* Closes the inherited descriptors except standard error, so that a pipe closes as soon as the
 * command closes it. */
void release_descriptors(void);

/* Has the kernel kill this process once its parent has gone. */
void die_with(pid_t parent);
