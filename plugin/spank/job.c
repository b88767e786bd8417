/* The prolog and the epilog, as root. */
#include "hooks.h"
#include "state.h"

#include "gpuguard/base/event.h"
#include "gpuguard/base/files.h"
#include "gpuguard/devices/job_record.h"
#include "gpuguard/ports/lease.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void gg_log_node_problem(enum gg_event_kind kind, uint32_t job, const char *why)
{
    char id[16];
    gg_format(id, sizeof id, "%u", job);
    slurm_info("gpuguard: job %s: %s: %s", id, gg_event_name(kind), why);
    gg_log(&(struct gg_event){kind, .job = id, .why = why});
}

void gg_job_starts(spank_t spank, const struct gg_settings *settings)
{
    char reason[512];
    struct gg_text why = GG_TEXT(reason);
    uint32_t job;
    if (spank_get_item(spank, S_JOB_ID, &job) != ESPANK_SUCCESS)
        return;
    /* slurmd sets these. A user's variables reach the prolog only under names with SPANK_. */
    const char *gpus = getenv("SLURM_JOB_GPUS");
    if (!gpus)
        gpus = getenv("CUDA_VISIBLE_DEVICES");
    int folder = gg_folder_open(settings->state_dir, geteuid(), true, &why);
    if (folder >= 0 && gg_job_record_write(folder, job, gpus ? gpus : "") < 0)
        gg_fail(&why, "%s", strerror(errno));
    if (why.length)
        gg_log_node_problem(GG_EVENT_GPUS_NOT_RECORDED, job, reason);
    if (folder >= 0)
        close(folder);
}

void gg_job_ends(spank_t spank, const struct gg_settings *settings)
{
    char reason[512];
    struct gg_text why = GG_TEXT(reason);
    uint32_t job;
    if (spank_get_item(spank, S_JOB_ID, &job) != ESPANK_SUCCESS)
        return;
    int folder = gg_folder_open(settings->state_dir, geteuid(), false, &why);
    if (folder < 0)
        return;
    gg_job_record_remove(folder, job);
    if (gg_lease_release(folder, job, &why) < 0)
        gg_log_node_problem(GG_EVENT_PORTS_NOT_RELEASED, job, reason);
    close(folder);
}
