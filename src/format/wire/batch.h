/* The format of the spool and of what an agent posts: frames back to back, a message in each.
 *
 *     'J' 'G'  version  type  length (4 bytes)  CRC-32 (4 bytes)  payload
 *
 * Numbers are little-endian. The CRC covers the 8 bytes before it and the payload. The type is the
 * message's kind, and the payload is as format/wire/wire.h describes. */
#pragma once

#include "format/wire/message.h"

#define BATCH_VERSION 1
#define BATCH_CONTENT_TYPE "application/vnd.jobgauge.batch"
#define BATCH_LIMIT (8 << 20)           /* as sent */
#define BATCH_UNPACKED_LIMIT (64 << 20) /* with "Content-Encoding: gzip" */
#define FRAME_HEADER_SIZE 12
#define FRAME_LIMIT (16 << 20) /* of a payload */

/* POST a batch here with the agents' bearer token. 204: all of it is on disk. 400 and 413: it will
 * never be taken, and none of it was. Anything else: try again later. */
#define INGEST_PATH "/api/v1/ingest"

/* Sent with each batch as "BOOT STEADY": the message's boot in hexadecimal, and clock_steady at the
 * moment of sending. The hub dates messages by it where the node's clock is wrong. */
#define CLOCK_HEADER "Jobgauge-Clock"

/* POST one MESSAGE_ENDS frame here, with one job usage whose scheduler is SCHEDULER_RUN and whose
 * id starts with "run-"; the query has exit_code or signal. Epoch and sequence are not used. 204:
 * recorded. */
#define RUNS_PATH "/api/v1/runs"

void frame_append(GString *out, const struct message *message);

/* The size of the whole frame that starts with these FRAME_HEADER_SIZE bytes; 0 with an error if
 * they are no header of a version that we read. */
size_t frame_size(const void *header, GError **error);

static inline enum message_kind frame_kind(const void *header)
{
    return ((const unsigned char *)header)[3];
}

/* For a whole frame. */
bool frame_is_intact(const void *frame, size_t size);
struct message *frame_decode(const void *frame, size_t size, GError **error);

/* Calls take with each message of a batch in turn, while it returns true. It holds only one frame
 * in memory, and frees each message after take, which may steal from it. */
bool batch_read(GBytes *body, bool gzipped,
                bool (*take)(struct message *message, void *data, GError **error), void *data,
                GError **error);
