/* The further resources that --resource declares, such as licences or FPGAs. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define DECLARED_LIMIT 16
#define DECLARED_NAME_LIMIT 40

struct declared_resource {
    char name[DECLARED_NAME_LIMIT + 1];
    char variable[64]; /* the job's variable that says how much it holds */
    double capacity;
};

struct declared_resources {
    unsigned count;
    struct declared_resource list[DECLARED_LIMIT];
};

/* Each item is NAME=COUNT; items may be NULL. */
bool declared_parse(struct declared_resources *declared, GStrv items, GError **error);

/* A number that is not negative, or unknown; also for NULL. */
double declared_amount(const char *text);
