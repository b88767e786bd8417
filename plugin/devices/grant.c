#include "gpuguard/devices/grant.h"

#include <string.h>

const char *gg_list_variable(const struct gg_device_files *files)
{
    return files->vendor == GG_VENDOR_AMD ? "ROCR_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
}

static unsigned number_in(char *const *environment, const char *name)
{
    uint64_t number = 0;
    gg_span_number(gg_span(gg_env(environment, name)), UINT32_MAX, &number);
    return (unsigned)number;
}

/* Each kind of step refreshes only its own variable; the other may be inherited. */
static const char *step_gpus(const struct gg_launch *launch)
{
    return gg_env(launch->environment, launch->is_batch ? "SLURM_JOB_GPUS" : "SLURM_STEP_GPUS");
}

static bool uses_mps(char *const *environment)
{
    return gg_env(environment, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE") ||
           gg_env(environment, "CUDA_MPS_PIPE_DIRECTORY");
}

/* A user can set these too, or inherit them from a parent job. */
static bool claims_share(char *const *environment)
{
    return (number_in(environment, "SLURM_SHARDS_ON_NODE") ||
            gg_env(environment, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE")) &&
           gg_env(environment, "CUDA_VISIBLE_DEVICES");
}

bool gg_job_has_gpus(const struct gg_launch *launch)
{
    return launch->job_gpus && launch->job_gpus[0];
}

static bool job_has_none(const struct gg_launch *launch)
{
    return launch->job_gpus && !launch->job_gpus[0];
}

unsigned gg_launch_holds(const struct gg_launch *launch)
{
    const char *gpus = step_gpus(launch);
    unsigned on_node = number_in(launch->environment, "SLURM_GPUS_ON_NODE");
    if (gpus && gpus[0]) {
        unsigned listed = 1;
        for (; (gpus = strchr(gpus, ',')); gpus++)
            listed++;
        return on_node > listed ? on_node : listed;
    }
    if (job_has_none(launch))
        return 0;
    /* Under --gpu-bind=none, Slurm 22.05 gives the count and no list. */
    if (gg_job_has_gpus(launch) && on_node)
        return on_node;
    /* Shares of a GPU may come with no more than a device list. */
    return claims_share(launch->environment);
}

struct gg_grant gg_grant_at_launch(const struct gg_launch *launch,
                                   const struct gg_device_files *files)
{
    struct gg_grant grant = {.known = true, .holds = gg_launch_holds(launch)};
    if (!grant.holds)
        return grant;
    grant.given = gg_env(launch->environment, gg_list_variable(files));
    /* MPS renumbers devices, and no index names a MIG instance. */
    if (uses_mps(launch->environment) || (grant.given && strncmp(grant.given, "MIG-", 4) == 0) ||
        !gg_mask_parse(step_gpus(launch), &grant.own))
        return grant;
    grant.own_known = true;

    uint64_t job;
    uint64_t given;
    gg_mask_parse(launch->job_gpus, &job);
    grant.own |= job;
    /* Under ConstrainDevices ids count from 0. With no device files, the list has to tell. */
    if (gg_device_files_count(files) >= 0) {
        if (files->reachable < files->present)
            grant.own = gg_mask_first(files->reachable);
    } else if (gg_mask_parse(grant.given, &given) && (given & ~grant.own) &&
               !(given & ~gg_mask_first(grant.holds))) {
        grant.own = gg_mask_first(grant.holds);
    }
    return grant;
}

void gg_grant_record(const struct gg_grant *grant, struct gg_env_changes *changes)
{
    gg_env_change_number(changes, GG_ENV_HOLDS, grant->holds);
    gg_env_change(changes, GG_ENV_GIVEN, grant->given);
    gg_env_change(changes, GG_ENV_OWN, grant->own_known ? gg_mask_label(grant->own).text : NULL);
}

struct gg_grant gg_grant_recorded(char *const *environment)
{
    struct gg_grant grant = {
        .known = gg_env(environment, GG_ENV_HOLDS) != NULL,
        .holds = number_in(environment, GG_ENV_HOLDS),
        .given = gg_env(environment, GG_ENV_GIVEN),
    };
    grant.own_known = gg_mask_parse(gg_env(environment, GG_ENV_OWN), &grant.own);
    return grant;
}

void gg_check_empty_step(const struct gg_launch *launch, struct gg_findings *findings)
{
    if (launch->is_batch || !gg_job_has_gpus(launch) || gg_launch_holds(launch) ||
        gg_env(launch->environment, GG_ENV_NO_GPU))
        return;
    struct gg_finding *finding = gg_add_finding(
        findings, GG_STEP_WITHOUT_GPUS, "the job holds GPUs %s on %s, but this step got none",
        gg_escaped(launch->job_gpus).text, gg_node_name(launch->environment).text);
    gg_advise(finding, "Steps get only the GPUs that are asked for by name, as with --gres=gpu:1.");
    gg_advise(finding, "If this step needs none, give srun --gres=none.");
}

void gg_report_no_gpu(char *const *environment, struct gg_findings *findings)
{
    const char *suggest = gg_env(environment, GG_ENV_SUGGEST);
    struct gg_finding *finding =
        gg_add_finding(findings, GG_NO_GPU_ALLOCATED, "Slurm gave this task no GPU on %s",
                       gg_node_name(environment).text);
    if (gg_env(environment, GG_ENV_ASKED)) {
        finding->fault = GG_FAULT_SITE;
        gg_advise(finding, "The job asked for one when it was submitted. Submit it again: Slurm "
                           "can lose the GPUs of a job that starts just after its controller.");
        return;
    }
    gg_advise(finding, "Ask for one with %s, in a partition that has GPUs.",
              gg_escaped(suggest ? suggest : "--gres=gpu:1").text);
}

static const char hidden_lists[][24] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"};

void gg_hide_gpus(const struct gg_launch *launch, struct gg_env_changes *changes)
{
    if (!job_has_none(launch) || gg_launch_holds(launch) || claims_share(launch->environment))
        return;
    for (size_t i = 0; i < GG_COUNT(hidden_lists); i++)
        gg_env_change(changes, hidden_lists[i], "");
    gg_env_change(changes, GG_ENV_HID, "1");
}

void gg_unhide_gpus(char *const *environment, struct gg_env_changes *changes)
{
    if (!gg_env(environment, GG_ENV_HID))
        return;
    for (size_t i = 0; i < GG_COUNT(hidden_lists); i++) {
        const char *list = gg_env(environment, hidden_lists[i]);
        if (list && !list[0])
            gg_env_change(changes, hidden_lists[i], NULL);
    }
    gg_env_change(changes, GG_ENV_HID, NULL);
}
