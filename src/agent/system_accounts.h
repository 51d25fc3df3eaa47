/* Recognises the accounts of this machine's services, such as a local Prometheus. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct system_accounts *system_accounts_new(void);
void system_accounts_free(struct system_accounts *self);

/* Follows changes of /etc/passwd, and never asks a directory server. */
bool system_accounts_include(struct system_accounts *self, uid_t uid);
