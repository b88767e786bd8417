/* What the files behind gg_word_verdict share. */
#pragma once

#include "gpuguard/submit/advice.h"

/* One objection, and all that its message may draw on. */
struct gg_wording {
    const struct gg_submission *submission;
    const struct gg_invocation *invocation;
    const struct gg_settings *settings; /* only ever passed to gg_policy_for */
    const struct gg_objection *objection;
    const struct gg_partition *partition; /* the objection's */
    struct gg_label partition_name;       /* escaped */
    struct gg_findings *findings;
};

/* Adds the note for an objection of gg_judge_supply. */
struct gg_finding *gg_word_supply(const struct gg_wording *wording);

/* Each adds its lines to a finding's advice. */
void gg_advise_origin(const struct gg_wording *wording, struct gg_finding *finding);
void gg_advise_ignored_request(const struct gg_invocation *invocation, struct gg_finding *finding);

/* A part of a sentence, escaped. It ends in "..." if it was too long. */
struct gg_phrase {
    char text[400];
};
/* "a100, v100" */
struct gg_phrase gg_types_on_offer(const struct gg_partition *partition);
/* Open partitions that have GPUs of `type` (empty: any) or, for NULL, that welcome CPU work. */
struct gg_phrase gg_partitions_for(const struct gg_wording *wording, const char *type);
