/* The rules of gg_judge that have files of their own. */
#pragma once

#include "gpuguard/submit/judge.h"

/* An objection without a target is none. */
struct gg_objection gg_judge_cpu_cap(const struct gg_submission *submission);
struct gg_objection gg_judge_memory_cap(const struct gg_submission *submission);
struct gg_objection gg_judge_supply(const struct gg_submission *submission);

/* The fewest GPUs that each node of the job must supply. */
uint64_t gg_least_gpus_per_node(const struct gg_demand *demand);

/* All the rules, whatever the mode of each partition. gg_judge adds the modes. */
struct gg_verdict gg_judge_rules(const struct gg_submission *submission);
