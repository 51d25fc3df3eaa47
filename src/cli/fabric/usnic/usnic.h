/* Parses and adds up the statistics that Open MPI's usNIC BTL prints among a job's output. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define USNIC_SERIES_LIMIT 262144

enum usnic_counter {
    USNIC_SENDS,
    USNIC_RESENDS,
    USNIC_TIMEOUT_RESENDS,
    USNIC_FAST_RESENDS,
    USNIC_RECEIVES,
    USNIC_OUT_OF_WINDOW,
    USNIC_DUPLICATES,
    USNIC_BAD_FRAGMENTS,
    USNIC_CRC_ERRORS,
    USNIC_COUNTER_COUNT
};

struct usnic_line {
    char host[72], device[32]; /* the device is empty before Open MPI 2.0 */
    int pid, rank;
    double report; /* its number; INFINITY for the final one, and unknown for a manual one */
    double counts[USNIC_COUNTER_COUNT];
};

/* False unless text ends with one whole line of statistics. Anything may stand before it. */
bool usnic_parse(const char *text, struct usnic_line *line);

/* How many lines of statistics, whole or not, begin in the text. */
unsigned usnic_count_starts(const char *text);

/* The totals of one rank on one device. */
struct usnic_row {
    const char *host, *device;
    int rank;
    int place; /* among a rank's devices that have no name, from 1; otherwise 0 */
    double counts[USNIC_COUNTER_COUNT];
};

typedef struct usnic_tally {
    size_t lines, skipped;
    bool relative; /* the caller knows that each line holds only its own period */
    bool overflowed;

    GHashTable *series;
    GString *partial_line;
    size_t steps, falls;
} usnic_tally;

usnic_tally *usnic_tally_new(bool relative);
void usnic_tally_free(usnic_tally *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(usnic_tally, usnic_tally_free)

/* Takes output in pieces of any size. End with a newline. */
void usnic_tally_feed(usnic_tally *self, const char *bytes, size_t length);

/* Whether the lines are added up: if the caller said so, or if their counts keep falling. */
bool usnic_tally_is_relative(const usnic_tally *self);

/* A new array by rank, host and device, whose texts belong to the tally. */
GArray *usnic_tally_rows(const usnic_tally *self);
