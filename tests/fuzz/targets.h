/* One target for each kind of text that gpuguard parses. */
#pragma once

#include <stddef.h>

struct fuzz_target {
    const char *name;
    /* Returns the property that `data` breaks, or NULL. */
    const char *(*check)(const char *data, size_t length);
    const char *sample;
};

extern const struct fuzz_target fuzz_targets[];
extern const size_t fuzz_target_count;
