/* A job that is submitted from a job, and inherits its GPU options. Pure. */
#pragma once

#include "gpuguard/submit/advice.h"

/* Warns if the script's srun will ask for a parent job's GPUs, which this job does not have. */
void gg_warn_of_inherited(const struct gg_submission *submission,
                          const struct gg_invocation *invocation, struct gg_findings *findings);
