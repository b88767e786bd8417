/* When to sample. The plugin needs this, and nothing else of the verdict. */
#include "gpuguard/usage/verdict.h"

/* NVML remembers about 16 seconds of load, so samples this far apart miss no burst. */
enum { LONGEST_INTERVAL_MS = 10000, SHORTEST_INTERVAL_MS = 200, EARLIEST_SAMPLE_MS = 1000 };

unsigned gg_sample_interval_ms(const struct gg_policy *policy)
{
    unsigned seconds = policy->idle_after;
    if (policy->idle == GG_ENFORCE && policy->idle_limit < seconds)
        seconds = policy->idle_limit;
    uint64_t tenth_ms = (uint64_t)seconds * 100;
    if (tenth_ms > LONGEST_INTERVAL_MS)
        return LONGEST_INTERVAL_MS;
    return tenth_ms < SHORTEST_INTERVAL_MS ? SHORTEST_INTERVAL_MS : (unsigned)tenth_ms;
}

unsigned gg_first_sample_ms(const struct gg_policy *policy)
{
    unsigned interval_ms = gg_sample_interval_ms(policy);
    return interval_ms < EARLIEST_SAMPLE_MS ? EARLIEST_SAMPLE_MS : interval_ms;
}
