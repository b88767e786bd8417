/* Taking samples. Only the gpuguard command links this: it loads vendor code, and may hang. */
#pragma once

#include "gpuguard/usage/placement.h"

#include <sys/types.h>

struct gg_sampler_orders {
    uint32_t job;
    const char *node;
    pid_t stepd; /* its children are the job's, whatever their environment */
    pid_t meter; /* but for this one */
    unsigned gpu_count;
    bool is_share;
    unsigned interval_ms;
    unsigned first_sample_ms; /* how far back the first sample looks */
    struct gg_gpu_place places[GG_USAGE_MAX_GPUS];
};

/* Answers each message on `socket` with a struct gg_sample, until the other side closes it. */
void gg_sampler_serve(int socket, const struct gg_sampler_orders *orders);
