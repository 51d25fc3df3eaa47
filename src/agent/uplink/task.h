/* Does the uplink's blocking work on a worker: the spool, the token file and gzip. A task owns
 * everything that it touches, including the spool. */
#pragma once

#include "agent/spool/spool.h"

/* This is below the default limit that proxies put on a request's body. */
#define BATCH_SIZE ((size_t)512 << 10)

/* A batch that is ready to be posted. */
struct parcel {
    GBytes *frames, *body; /* the same unless gzipped */
    unsigned count;
    uint64_t last;
    char *bearer;
};

void parcel_clear(struct parcel *parcel);

struct uplink_task {
    struct uplink *uplink;
    spool *spool;

    GQueue frames;         /* of GBytes, to add */
    uint64_t acknowledged; /* or 0 */
    GBytes *refused;
    size_t wanted; /* the size of the batch to fetch, or 0 */
    bool gzip;
    char *token_file;

    struct parcel parcel;
    GError *token_error;
    struct spool_figures figures;
};

/* These are the callbacks of a struct task_type. */
void uplink_task_run(void *data);
void uplink_task_free(void *data);
