/* Running this command on a job's first node, in a short step beside the job's own. */
#pragma once

#include "gpuguard/slurm/controller.h"

struct gg_side_step_result {
    int status;     /* the command's, or -1 if it gave none */
    char *output;   /* malloc'ed, or NULL */
    char *messages; /* likewise: the command's and srun's stderr */
};

/* `words` are the command's arguments, up to six and then NULL. Ctrl-C ends only this step. */
struct gg_side_step_result gg_side_step_run(const struct gg_job_state *job,
                                            const char *const *words);
void gg_side_step_free(struct gg_side_step_result *result);

/* In such a step, the host that started it. Else NULL. */
const char *gg_side_step_origin(void);
/* True if this process's output most likely ends in a job's output file. */
bool gg_output_is_job_log(void);
