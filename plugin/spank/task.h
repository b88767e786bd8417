/* One task, in its own process and as its user, just before its program starts. */
#pragma once

#include "state.h"

#include "gpuguard/base/environment.h"

#include <slurm/spank.h>

struct gg_task {
    spank_t spank;
    const struct gg_settings *settings;
    const struct gg_step *step;
    char **environment; /* Slurm's own array, which every change moves */
};

/* Makes the changes, empties them, and renews `environment`. */
void gg_task_apply(struct gg_task *task, struct gg_env_changes *changes);

/* True if the task must not run. */
bool gg_task_check_gpus(struct gg_task *task);
