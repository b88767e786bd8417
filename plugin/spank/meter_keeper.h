/*
 * A thread of slurmstepd that starts the meter when the step has lasted long enough, and stores
 * what it sends. The meter runs as the job's user, beside the tasks and not among them: the job's
 * signals, `wait` and accounting never meet it, and Slurm does not wait for it at the step's end.
 */
#pragma once

#include "gpuguard/usage/record.h"

#include <slurm/spank.h>

struct gg_keeper_plan {
    int file;       /* the job's file, which stays the caller's */
    bool is_extern; /* it gives way to a script, and takes over from other steps at once */
    unsigned first_sample_ms;
    struct gg_meter_orders orders;
    int word_count; /* the plugstack.conf line, which Slurm keeps */
    char **words;
};

void gg_keeper_start(spank_t spank, const struct gg_keeper_plan *plan);
/*
 * Ends the meter, so that Slurm finds the step's cgroups empty. It also works in the clone of
 * slurmstepd that runs a hook under contain_spank, which can neither join nor reap.
 */
void gg_keeper_dismiss(void);
/* The same, and then clears up. Call it from slurmstepd's main thread, which alone reaps. */
void gg_keeper_stop(void);
/* After that, as root. It removes any cgroups that the meter kept Slurm from removing. */
void gg_keeper_remove_cgroups(void);
