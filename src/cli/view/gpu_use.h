/* Indexes a snapshot by GPU: for each, its state and the jobs that hold or use it. */
#pragma once

#include "model/snapshot.h"

enum gpu_state {
    GPU_STATE_UNKNOWN,
    GPU_STATE_LOST,
    GPU_STATE_RELEASED,
    GPU_STATE_TRESPASS, /* used by a job that surely does not hold it */
    GPU_STATE_SLICED,   /* a card in MIG mode: its instances tell the rest */
    GPU_STATE_BUSY,
    GPU_STATE_IDLE,   /* held, and known to do nothing */
    GPU_STATE_HELD,   /* held, and its activity is unknown */
    GPU_STATE_IN_USE, /* not known to be held or busy, but processes have it open */
    GPU_STATE_FAULTY, /* it would be free, but its card has uncorrected ECC errors or Xids */
    GPU_STATE_FREE,
};
const char *gpu_state_name(enum gpu_state state);

struct gpu_user {
    const struct job *job;
    const struct job_gpu *use;
};

struct gpu_use {
    const struct gpu *gpu;
    enum gpu_state state;
    GArray *users;            /* of struct gpu_user */
    unsigned other_processes; /* outside all jobs */
};

/* An array of struct gpu_use in the reading's order, valid as long as the snapshot is. */
GArray *gpu_uses(const struct snapshot *snapshot);

/* Utilization, or else SM activity, which is all that a MIG instance has. */
double gpu_activity(const struct gpu *gpu);

/* True if the job holds the GPU and is known to do nothing on it. */
bool job_gpu_is_idle(const struct job_gpu *use);
bool job_gpu_is_trespass(const struct job_gpu *use);
