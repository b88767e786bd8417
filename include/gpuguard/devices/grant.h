/* What Slurm gave a task, and whether its device list still agrees. Pure. */
#pragma once

#include "gpuguard/base/environment.h"
#include "gpuguard/devices/list.h"
#include "gpuguard/devices/node.h"

/* The plugin's way into `gpuguard check`. Not status 1, which the loader uses too. */
#define GG_TASK_CHECK "check-task"
enum { GG_TASK_CHECK_FAILED = 10 };

struct gg_grant {
    bool known;        /* false outside Slurm */
    unsigned holds;    /* the step's GPUs on this node */
    const char *given; /* the device list at launch, or NULL if there was none */
    bool own_known;
    uint64_t own; /* ids that reach the job's own GPUs */
};

struct gg_launch {
    char *const *environment;
    bool is_batch;        /* a batch or interactive step: these have the whole job's GPUs */
    const char *job_gpus; /* from the prolog: empty for none, NULL if unknown */
};

/* False also where the prolog left no record. */
bool gg_job_has_gpus(const struct gg_launch *launch);
/* Needs no device files, so that tasks without GPUs never look at them. */
unsigned gg_launch_holds(const struct gg_launch *launch);
struct gg_grant gg_grant_at_launch(const struct gg_launch *launch,
                                   const struct gg_device_files *files);
void gg_grant_record(const struct gg_grant *grant, struct gg_env_changes *changes);
struct gg_grant gg_grant_recorded(char *const *environment);

/* Finds step-without-gpus. */
void gg_check_empty_step(const struct gg_launch *launch, struct gg_findings *findings);
/* Reports no-gpu-allocated. */
void gg_report_no_gpu(char *const *environment, struct gg_findings *findings);
/* Empties the device lists of a job that is known to hold no GPU on this node. */
void gg_hide_gpus(const struct gg_launch *launch, struct gg_env_changes *changes);
/* Undoes that, for a job that was submitted from such a job. */
void gg_unhide_gpus(char *const *environment, struct gg_env_changes *changes);

/* The device files, then the list. `inventory` may be NULL; the files then stand in for it. */
void gg_check_devices(char *const *environment, const struct gg_grant *grant,
                      const struct gg_device_files *files, const struct gg_inventory *inventory,
                      struct gg_findings *findings);

/* The variable that Slurm's choice of GPUs arrives in. */
const char *gg_list_variable(const struct gg_device_files *files);
