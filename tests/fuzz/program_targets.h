/* The targets for what the program check and gpuguard explain parse. */
#pragma once

#include "targets.h"

extern const struct fuzz_target program_fuzz_targets[];
extern const size_t program_fuzz_target_count;
