/* In slurmstepd, as root. Nothing here reads the job's environment or options. */
#include "board.h"
#include "hooks.h"
#include "state.h"

#include "gpuguard/base/files.h"
#include "gpuguard/devices/job_record.h"
#include "gpuguard/ports/lease.h"
#include "gpuguard/slurm/controller.h"

#include <unistd.h>

static struct gg_step step;

const struct gg_step *gg_this_step(void)
{
    return &step;
}

static void find_ended(const uint32_t *jobs, bool *ended, size_t count, void *folder)
{
    gg_controller_find_ended(jobs, ended, count);
    for (size_t i = 0; i < count; i++)
        if (ended[i])
            gg_job_record_remove(*(int *)folder, jobs[i]);
}

static void lease_ports(int folder, const struct gg_settings *settings, struct gg_text *why)
{
    struct gg_lessor lessor = {folder, settings->state_dir, gg_pool_of(settings), find_ended,
                               &folder};
    struct gg_range range;
    if (folder < 0 || gg_lease_acquire(&lessor, step.job, &range, why) < 0) {
        gg_log_node_problem("no-ports", step.job, why->data);
        return;
    }
    step.range = range;
    /* Stays open until the step ends. */
    (void)gg_lease_witness(settings->state_dir, step.job, range);
}

void gg_step_starts(spank_t spank, const struct gg_settings *settings)
{
    struct gg_text why = GG_TEXT(step.why_no_ports);
    if (spank_get_item(spank, S_JOB_ID, &step.job) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_STEPID, &step.id) != ESPANK_SUCCESS)
        return;
    if (settings->problem[0])
        gg_log_node_problem("invalid-setting", step.job, settings->problem);
    step.board = gg_board_new();

    int folder = gg_folder_open(settings->state_dir, geteuid(), true, &why);
    step.job_gpus_known =
        folder >= 0 && gg_job_record_read(folder, step.job, step.job_gpus, sizeof step.job_gpus);
    if (settings->ports.first)
        lease_ports(folder, settings, &why);
    else
        gg_format(step.why_no_ports, sizeof step.why_no_ports, "the site has switched ports off");
    if (folder >= 0)
        close(folder);
}
