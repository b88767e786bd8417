/* One target for each kind of text that gpuguard parses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct fuzz_target {
    const char *name;
    /* Returns the property that `data` breaks, or NULL. */
    const char *(*check)(const char *data, size_t length);
    const char *sample;
};

/*
 * To add targets, write a file targets_NAME.c with an array NAME_targets that ends in {0}. The
 * build finds it. The array of targets.c is core_targets.
 */
size_t fuzz_target_count(void);
/* NULL past the last one. */
const struct fuzz_target *fuzz_target_at(size_t index);

bool has_controls(const char *text, bool newlines_allowed);
