/* A job's environment, and the variables through which gpuguard's parts talk to each other. */
#pragma once

#include <stddef.h>

/* Names that start with SLURM_ survive --export=NONE. They are internal and may change. */
#define GG_ENV_CHECK "SLURM_GPUGUARD_CHECK"         /* the --gpu-check mode */
#define GG_ENV_INHERITED "SLURM_GPUGUARD_INHERITED" /* that mode was not asked of this job */
#define GG_ENV_NO_GPU "SLURM_GPUGUARD_NO_GPU"       /* the step said --gres=none */
#define GG_ENV_ASKED "SLURM_GPUGUARD_ASKED"         /* the job asked for GPUs; in a task: in vain */
#define GG_ENV_GIVEN "SLURM_GPUGUARD_GIVEN"         /* the device list at launch */
#define GG_ENV_OWN "SLURM_GPUGUARD_OWN"             /* the job's GPUs, as the task numbers them */
#define GG_ENV_HOLDS "SLURM_GPUGUARD_HOLDS"         /* how many GPUs the step has on the node */
#define GG_ENV_EXPORTED "SLURM_GPUGUARD_EXPORTED"   /* tool variables that gpuguard set */
#define GG_ENV_RENDEZVOUS "SLURM_GPUGUARD_RENDEZVOUS" /* JOB:PORT of the batch step */
#define GG_ENV_NO_PORTS "SLURM_GPUGUARD_NO_PORTS"     /* why the job has no ports */
#define GG_ENV_LOGIN_HOST "SLURM_GPUGUARD_LOGIN_HOST"
#define GG_ENV_TIMEOUT "SLURM_GPUGUARD_TIMEOUT"
#define GG_ENV_SUGGEST "SLURM_GPUGUARD_SUGGEST"
#define GG_ENV_REPORT "SLURM_GPUGUARD_REPORT" /* set by doctor: describe the client and exit */
/* These describe other programs' variables, and outlive a workflow tool's clearing of SLURM_*. */
#define GG_ENV_EXPORTED_COPY "GPUGUARD_INTERNAL_SET"
#define GG_ENV_HID "GPUGUARD_INTERNAL_HID" /* hide_gpus emptied the device lists */

/* The value of `name` in a NULL-terminated NAME=VALUE array, or NULL. */
const char *gg_env(char *const *environment, const char *name);

/* Changes to make to an environment. Start with `count` at 0. */
struct gg_env_changes {
    size_t count;
    struct gg_env_change {
        const char *name;
        char value[512];
        int remove;
    } items[24];
};

/* A NULL value removes the variable. So does one that is too long to keep whole. */
void gg_env_change(struct gg_env_changes *changes, const char *name, const char *value);
void gg_env_change_number(struct gg_env_changes *changes, const char *name, unsigned value);
