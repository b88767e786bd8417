/* The cheap check of every task, and the call to `gpuguard check` for the full one. */
#include "board.h"
#include "check_option.h"
#include "task.h"

#include "gpuguard/base/child.h"
#include "gpuguard/devices/grant.h"
#include "gpuguard/slurm/controller.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INJECTION "CUDA_INJECTION64_PATH"
#define WATCH_NAME "libgpuguard-watch.so"

/* What the command needs besides the driver's own time: starting up, and hwloc. */
enum { MARGIN_MS = 5000 };

struct inspection {
    struct gg_task *task;
    enum gg_check check;
    struct gg_grant grant;
    struct gg_findings findings;
};

/* Found from the plugin's own file, so that any prefix works and the job has no say. */
static bool path_beside_plugin(const char *relative, char *path)
{
    static const char anchor;
    Dl_info plugin;
    char real[PATH_MAX];
    if (!dladdr(&anchor, &plugin))
        return false;
    const char *name = realpath(plugin.dli_fname, real) ? real : plugin.dli_fname;
    const char *slash = strrchr(name, '/');
    return slash && gg_format(path, PATH_MAX, "%.*s/%s", (int)(slash - name), name, relative);
}

static enum gg_check check_for(const struct gg_task *task, const struct gg_launch *launch)
{
    enum gg_check check = gg_check_option_of(task->environment);
    bool has_gpus = gg_launch_holds(launch) > 0;
    if (task->settings->probe == GG_PROBE_OFF)
        return GG_CHECK_OFF;
    if (check == GG_CHECK_UNSET)
        return has_gpus && task->settings->probe == GG_PROBE_ALWAYS ? GG_CHECK_STOP : GG_CHECK_OFF;
    /* A heterogeneous job's script runs in its first component, and the GPUs may be elsewhere. */
    bool meant_for_others = gg_env(task->environment, GG_ENV_INHERITED) ||
                            (launch->is_batch && gg_env(task->environment, "SLURM_HET_SIZE"));
    if (has_gpus || !meant_for_others)
        return check;
    return gg_job_has_gpus(launch) && !gg_env(task->environment, GG_ENV_NO_GPU) ? check
                                                                                : GG_CHECK_OFF;
}

static void arrange_watch(const struct inspection *inspection, struct gg_env_changes *changes)
{
    const char *present = gg_env(inspection->task->environment, INJECTION);
    char path[PATH_MAX];
    /* Anything else in the variable is the user's profiler. */
    if (present && present[0] && !strstr(present, "/" WATCH_NAME))
        return;
    if (inspection->check == GG_CHECK_WATCH && path_beside_plugin(WATCH_NAME, path))
        gg_env_change(changes, INJECTION, path);
    else if (present && present[0])
        gg_env_change(changes, INJECTION, NULL);
}

static bool may_stop(const struct inspection *inspection)
{
    return inspection->check >= GG_CHECK_STOP && !inspection->task->settings->problem[0];
}

/* 1 if the command found an error, 0 if not, and -1 if it gave no verdict. */
static int run_full_check(struct inspection *inspection)
{
    const struct gg_task *task = inspection->task;
    char command[PATH_MAX] = "";
    char subcommand[] = GG_TASK_CHECK;
    struct gg_child_result result = {GG_CHILD_NOT_STARTED, 0};
    if (path_beside_plugin(GG_COMMAND_FROM_PLUGIN, command))
        result = gg_child_exec((char *[]){command, subcommand, NULL}, task->environment,
                               task->settings->probe_timeout * 1000 + MARGIN_MS);
    if (result.end == GG_CHILD_EXITED && (!result.status || result.status == GG_TASK_CHECK_FAILED))
        return result.status != 0;
    struct gg_finding *finding =
        gg_add_finding(&inspection->findings, GG_NOT_CHECKED,
                       "the driver was not asked, because %s %s", gg_escaped(command).text,
                       result.end == GG_CHILD_TIMED_OUT ? "did not finish"
                       : result.end == GG_CHILD_CRASHED ? "was killed or crashed"
                                                        : "did not start");
    finding->severity = GG_WARNING;
    return -1;
}

static bool decide(void *context)
{
    struct inspection *inspection = context;
    struct gg_findings *findings = &inspection->findings;
    char *const *environment = inspection->task->environment;
    unsigned mode = inspection->task->settings->launch;
    bool asked = inspection->check != GG_CHECK_OFF;
    bool stops = gg_findings_have_error(findings) &&
                 !gg_findings_have(findings, GG_NO_GPU_ALLOCATED) && mode == GG_ENFORCE;
    /* The command repeats the cheap check, so it speaks for both. */
    int verdict = asked && inspection->grant.holds && !stops ? run_full_check(inspection) : -1;
    if (verdict >= 0)
        return verdict == 1 && may_stop(inspection);

    stops |= gg_findings_have_error(findings) && may_stop(inspection);
    gg_log_task_findings(findings, environment, true);
    if (!stops)
        gg_findings_soften(findings);
    gg_assign_blame(findings, environment);
    if (asked || mode != GG_LOG)
        gg_findings_print(STDERR_FILENO, findings, NULL);
    return stops;
}

static void record(struct inspection *inspection, const struct gg_launch *launch)
{
    struct gg_task *task = inspection->task;
    struct gg_env_changes changes;
    changes.count = 0;
    gg_grant_record(&inspection->grant, &changes);
    gg_env_change_number(&changes, GG_ENV_TIMEOUT, task->settings->probe_timeout);
    gg_env_change(&changes, GG_ENV_SUGGEST,
                  inspection->grant.holds ? NULL : task->settings->suggest);
    if (inspection->grant.holds || gg_job_has_gpus(launch) ||
        gg_env(task->environment, GG_ENV_NO_GPU))
        gg_env_change(&changes, GG_ENV_ASKED, NULL);
    arrange_watch(inspection, &changes);
    if (task->settings->hide_gpus)
        gg_hide_gpus(launch, &changes);
    gg_task_apply(task, &changes);
    inspection->grant = gg_grant_recorded(task->environment);
}

static bool may_leave_gpus_idle(const struct gg_task *task)
{
    return task->settings->exclusive == GG_EXCLUSIVE_ALLOW ||
           gg_list_matches(task->settings->exempt_partitions,
                           gg_env(task->environment, "SLURM_JOB_PARTITION"));
}

bool gg_task_check_gpus(struct gg_task *task)
{
    const struct gg_step *step = task->step;
    struct gg_launch launch = {task->environment, gg_step_is_batch(step->id),
                               step->job_gpus_known ? step->job_gpus : NULL};
    struct gg_device_files files = {0};
    if (gg_launch_holds(&launch))
        files = gg_device_files_read("/dev");
    struct inspection inspection;
    inspection.task = task;
    inspection.check = check_for(task, &launch);
    inspection.grant = gg_grant_at_launch(&launch, &files);
    inspection.findings = (struct gg_findings){0};
    record(&inspection, &launch);
    launch.environment = task->environment;

    bool asked = inspection.check != GG_CHECK_OFF;
    if (!asked && task->settings->launch == GG_OFF)
        return false;
    if (inspection.grant.holds)
        gg_check_devices(task->environment, &inspection.grant, &files, NULL, &inspection.findings);
    else if (!may_leave_gpus_idle(task))
        gg_check_empty_step(&launch, &inspection.findings);
    if (asked && !inspection.grant.holds)
        gg_report_no_gpu(task->environment, &inspection.findings);
    if (!asked && !inspection.findings.count)
        return false;
    /* Under ConstrainDevices, tasks with different GPUs have the same list. */
    uint64_t same_gpus =
        gg_hash(GG_HASH_START ^ files.reachable_set, gg_span(inspection.grant.given));
    return gg_board_share(step->board, same_gpus, decide, &inspection,
                          task->settings->probe_timeout * 1000 + 2 * MARGIN_MS);
}
