/* In slurmstepd, as root. Nothing here reads the job's environment or options. */
#include "board.h"
#include "hooks.h"
#include "state.h"

#include "gpuguard/base/files.h"
#include "gpuguard/devices/job_record.h"
#include "gpuguard/ports/lease.h"
#include "gpuguard/slurm/controller.h"

#include <unistd.h>

enum { TRIES = 3 };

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

static bool acquire(const struct gg_settings *settings, struct gg_range *range, struct gg_text *why)
{
    int folder = gg_folder_open(settings->state_dir, geteuid(), true, why);
    if (folder < 0)
        return false;
    struct gg_lessor lessor = {folder, settings->state_dir, gg_pool_of(settings), find_ended,
                               &folder};
    bool acquired = gg_lease_acquire(&lessor, step.job, range, why) == 0;
    close(folder);
    return acquired;
}

/* Asks again once the witness stands: a table that was rebuilt just before that lacks the lease. */
static void lease_ports(const struct gg_settings *settings)
{
    struct gg_text why = GG_TEXT(step.why_no_ports);
    int witness = -1;
    struct gg_range witnessed = {0, 0};
    for (int tries = 0; tries < TRIES; tries++) {
        struct gg_range range;
        bool acquired = acquire(settings, &range, &why);
        if (acquired && range.first == witnessed.first) {
            /* The witness stays open until the step ends. */
            step.range = range;
            return;
        }
        if (witness >= 0)
            close(witness);
        if (!acquired)
            break;
        witness = gg_lease_witness(settings->state_dir, step.job, range);
        witnessed = range;
    }
    if (!why.length)
        gg_fail(&why, "the lease table keeps vanishing");
    gg_log_node_problem(GG_EVENT_NO_PORTS, step.job, why.data);
}

static void recall_job_gpus(const struct gg_settings *settings)
{
    char unused[8];
    struct gg_text why = GG_TEXT(unused);
    int folder = gg_folder_open(settings->state_dir, geteuid(), false, &why);
    if (folder < 0)
        return;
    step.job_gpus_known = gg_job_record_read(folder, step.job, step.job_gpus, sizeof step.job_gpus);
    close(folder);
}

void gg_step_starts(spank_t spank, const struct gg_settings *settings)
{
    if (spank_get_item(spank, S_JOB_ID, &step.job) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_STEPID, &step.id) != ESPANK_SUCCESS)
        return;
    if (settings->problem[0])
        gg_log_node_problem(GG_EVENT_INVALID_SETTING, step.job, settings->problem);
    step.board = gg_board_new();
    recall_job_gpus(settings);
    if (settings->ports.first)
        lease_ports(settings);
    else
        gg_format(step.why_no_ports, sizeof step.why_no_ports, "%s",
                  settings->problem[0] ? "ports are off, and plugstack.conf has an invalid setting"
                                       : "the site has switched ports off");
}
