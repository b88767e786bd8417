#include "task.h"

#include "board.h"
#include "hooks.h"

#include "gpuguard/base/child.h"
#include "gpuguard/devices/grant.h"
#include "gpuguard/ports/variables.h"
#include "gpuguard/slurm/controller.h"

#include <unistd.h>

/* Time for the step's other tasks to reach their own verdicts, and to print them. */
enum { GRACE_MS = 500 };

void gg_task_apply(struct gg_task *task, struct gg_env_changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct gg_env_change *change = &changes->items[i];
        if (change->remove)
            spank_unsetenv(task->spank, change->name);
        else
            spank_setenv(task->spank, change->name, change->value, 1);
    }
    changes->count = 0;
    if (spank_get_item(task->spank, S_JOB_ENV, &task->environment) != ESPANK_SUCCESS)
        task->environment = NULL;
}

static uint32_t number_of(const struct gg_task *task, spank_item_t item)
{
    uint32_t number = 0;
    spank_get_item(task->spank, item, &number);
    return number;
}

static void export_ports(struct gg_task *task, struct gg_env_changes *changes)
{
    struct gg_port_step step = {
        .settings = task->settings,
        .environment = task->environment,
        .job = task->step->job,
        .is_batch = gg_step_is_batch(task->step->id),
        .is_first_node = number_of(task, S_JOB_NODEID) == 0,
        .has_one_node = number_of(task, S_JOB_NNODES) <= 1,
        .range = task->step->range,
        .why_none = task->step->why_no_ports,
    };
    bool unleased = gg_port_variables(&step, changes);
    gg_task_apply(task, changes);
    /* Most steps never use the port. With MASTER_PORT set for them, they do so unawares. */
    if (unleased && (task->settings->port_vars & GG_VARS_MASTER) &&
        number_of(task, S_TASK_GLOBAL_ID) == 0) {
        struct gg_findings findings = {0};
        gg_report_unleased_rendezvous(&findings);
        gg_findings_print(STDERR_FILENO, &findings, NULL);
    }
}

/* The other ranks would wait for this one until the time limit, holding their GPUs. */
static void end_whole_step(const struct gg_task *task)
{
    struct gg_board *board = task->step->board;
    if (gg_step_is_batch(task->step->id) || gg_board_add_stopped(board) > 0)
        return;
    const char *leader = gg_env(task->environment, "SLURM_HET_SIZE") ? "SLURM_JOB_ID" : NULL;
    uint32_t tasks = leader ? UINT32_MAX : number_of(task, S_JOB_TOTAL_TASK_COUNT);
    for (int64_t deadline = gg_now_ms() + GRACE_MS; gg_now_ms() < deadline; gg_sleep_us(1000))
        if (gg_board_stopped(board) >= tasks)
            return;
    uint64_t job = task->step->job;
    if (leader)
        gg_span_number(gg_span(gg_env(task->environment, leader)), UINT32_MAX, &job);
    gg_controller_end_step((uint32_t)job, task->step->id);
}

void gg_task_starts(spank_t spank, const struct gg_settings *settings)
{
    struct gg_task task = {spank, settings, gg_this_step(), NULL};
    struct gg_env_changes changes;
    changes.count = 0;
    gg_task_apply(&task, &changes);
    if (!task.environment || !task.step->job)
        return;
    export_ports(&task, &changes);
    gg_unhide_gpus(task.environment, &changes);
    gg_task_apply(&task, &changes);
    if (gg_task_check_gpus(&task)) {
        end_whole_step(&task);
        /* A hook's return value is ignored under `optional`. */
        _exit(1);
    }
}
