/* Running this command on a job's first node, in a short step beside the job's own. */
#pragma once

#include "gpuguard/slurm/controller.h"

/* Replaces this process with srun. `option` may be NULL. It returns only on failure, with errno. */
void gg_side_step_exec(const struct gg_job_state *job, const char *subcommand, const char *option);
/* In such a step, the host that started it. Else NULL. */
const char *gg_side_step_origin(void);
