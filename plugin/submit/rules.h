/* The parts of gg_judge. */
#pragma once

#include "gpuguard/submit/judge.h"

void gg_judge_caps(const struct gg_submission *submission, const struct gg_targets *targets,
                   struct gg_findings *findings);
void gg_note_impossible(const struct gg_submission *submission, const struct gg_targets *targets,
                        struct gg_findings *findings);

/* Each adds its lines to a finding's advice. */
void gg_advise_origin(const struct gg_submission *submission, const struct gg_targets *targets,
                      const struct gg_partition *partition, struct gg_finding *finding);
void gg_advise_ignored_request(const struct gg_invocation *invocation, struct gg_finding *finding);
void gg_advise_type(const struct gg_request *request, const struct gg_partition *partition,
                    struct gg_finding *finding);

struct gg_names {
    char text[400];
};
/* "a100, v100" */
struct gg_names gg_types_on_offer(const struct gg_partition *partition);
/* A flag that the site accepts, for `gpus` on each node; for 0, its own suggestion if possible. */
struct gg_names gg_suggested_request(const struct gg_submission *submission,
                                     const struct gg_partition *partition, uint64_t gpus);
/* Open partitions that have GPUs of `type` (empty: any) or, for NULL, that welcome CPU work. */
struct gg_names gg_partitions_for(const struct gg_submission *submission, const char *type);
