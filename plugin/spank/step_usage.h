/* A step's part in measuring its job's GPUs. All but the last function run as root. */
#pragma once

#include "task.h"

#include <slurm/spank.h>

/* `words` are those of the plugstack.conf line. */
void gg_step_usage_starts(spank_t spank, const struct gg_settings *settings, int word_count,
                          char **words);
/* After the step's last task on this node, it ends the meter and prints any summary. */
void gg_step_usage_task_ends(spank_t spank);
/* Logs the totals if they are due. The keeper must have stopped. */
void gg_step_usage_ends(const struct gg_settings *settings);

/* In a task. It hands `gpuguard usage` the record, and logs a quiet time that the step declares. */
void gg_step_usage_task_starts(struct gg_task *task);
