#include "step_usage.h"

#include "idle_option.h"
#include "meter_keeper.h"

#include "gpuguard/base/child.h"
#include "gpuguard/base/files.h"
#include "gpuguard/slurm/host_config.h"
#include "gpuguard/usage/job_file.h"
#include "gpuguard/usage/verdict.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FORGET_AFTER_SECONDS = 3600 };

static struct {
    bool is_open;
    int file;
    struct gg_step_holding holding;
    bool lasts_whole_job;
    bool declares_quiet_time; /* and is the first on this node to do so */
    uid_t uid;
    int64_t started_ms;
    uint32_t ended_tasks;
} usage;

static bool add_wishes(struct gg_job_head *head, void *unused)
{
    const struct gg_step *step = gg_this_step();
    const struct gg_step_holding *holding = &usage.holding;
    struct gg_job_wishes *wishes = &head->wishes;
    struct gg_job_head before = *head;
    (void)unused;
    head->uid = usage.uid;
    /*
     * Steps that have ended may be from before a requeue, when the job had other GPUs. The role is
     * taken under the head's lock, so that of two steps that start together, the first is alone.
     */
    if (!gg_job_file_has_other(usage.file, GG_ROLE_WORK))
        *wishes = (struct gg_job_wishes){.quiet_seconds = wishes->quiet_seconds,
                                         .has_step = wishes->has_step};
    gg_job_file_take_role(usage.file, GG_ROLE_WORK);
    wishes->has_step |= step->kind != GG_STEP_EXTERN;
    wishes->has_wide_step |= step->kind == GG_STEP_SRUN && step->node_count > 1;
    wishes->has_script |= step->kind == GG_STEP_BATCH || step->kind == GG_STEP_INTERACTIVE;
    wishes->sees_end |= usage.lasts_whole_job;
    usage.declares_quiet_time = wishes->quiet_seconds < holding->quiet_seconds;
    if (usage.declares_quiet_time)
        wishes->quiet_seconds = holding->quiet_seconds;
    if (gg_list_length(holding->list) > gg_list_length(wishes->list) &&
        strlen(holding->list) < sizeof wishes->list) {
        gg_format(wishes->list, sizeof wishes->list, "%s", holding->list);
        wishes->list_indexes = holding->indexes;
    }
    return memcmp(&before, head, sizeof before) != 0;
}

static bool may_hold_gpus(void)
{
    if (usage.holding.has_gpus)
        return true;
    return usage.holding.may_have_gpus && gg_device_view_read("/", GG_VENDOR_UNKNOWN).reachable;
}

static bool open_file(const struct gg_settings *settings)
{
    char unused[8];
    struct gg_text why = GG_TEXT(unused);
    bool creates = !usage.holding.is_side_step;
    int folder = gg_folder_open(settings->state_dir, geteuid(), creates, &why);
    if (folder < 0)
        return false;
    usage.file = gg_job_file_open(folder, gg_this_step()->job, creates);
    close(folder);
    return usage.file >= 0;
}

void gg_step_usage_starts(spank_t spank, const struct gg_settings *settings, int word_count,
                          char **words)
{
    const struct gg_step *step = gg_this_step();
    char **environment = NULL;
    if (!step->job || spank_get_item(spank, S_JOB_ENV, &environment) != ESPANK_SUCCESS)
        return;
    usage.holding = gg_step_holding_read(environment, step->kind);
    if (usage.holding.quiet_seconds < gg_idle_option_typed())
        usage.holding.quiet_seconds = gg_idle_option_typed();
    struct gg_policy policy = gg_policy_for_first(settings, usage.holding.partition);
    if (!usage.holding.is_side_step && (policy.idle == GG_OFF || !may_hold_gpus()))
        return;
    usage.is_open = open_file(settings);
    if (!usage.is_open || usage.holding.is_side_step)
        return;

    usage.started_ms = gg_now_ms();
    usage.lasts_whole_job = step->kind == GG_STEP_BATCH || step->kind == GG_STEP_INTERACTIVE ||
                            (step->id == 0 && usage.holding.is_only_step);
    spank_get_item(spank, S_JOB_UID, &usage.uid);
    gg_job_file_change_head(usage.file, add_wishes, NULL);
    if (usage.lasts_whole_job)
        gg_job_file_take_role(usage.file, GG_ROLE_SCRIPT);
    else if (step->kind == GG_STEP_EXTERN)
        gg_job_file_take_role(usage.file, GG_ROLE_EXTERN);
    else if (gg_job_file_has_other(usage.file, GG_ROLE_SCRIPT))
        return;
    struct gg_keeper_plan plan = {
        .file = usage.file,
        .is_extern = step->kind == GG_STEP_EXTERN,
        .first_sample_ms = gg_first_sample_ms(&policy),
        .orders = {.format = GG_USAGE_FORMAT,
                   .job = step->job,
                   .administrator = gg_host_slurm_user(),
                   .step_indexes = usage.holding.indexes},
        .word_count = word_count,
        .words = words,
    };
    gg_keeper_start(spank, &plan);
}

/* NULL if there is none. */
static struct gg_usage_record *read_record(void)
{
    struct gg_usage_record *record = malloc(sizeof *record);
    if (record && gg_job_file_read_record(usage.file, record))
        return record;
    free(record);
    return NULL;
}

void gg_step_usage_task_starts(struct gg_task *task)
{
    if (usage.declares_quiet_time && task->number == 0)
        gg_task_log(task, (struct gg_event){GG_EVENT_QUIET_TIME,
                                            .quiet_seconds = usage.holding.quiet_seconds});
    struct gg_usage_record *record =
        usage.is_open && usage.holding.is_side_step ? read_record() : NULL;
    if (!record)
        return;
    struct gg_text text = gg_text_growing();
    gg_usage_record_encode(record, 0, &text);
    gg_env_change(&task->changes, GG_USAGE_RECORD_VARIABLE, text.data);
    gg_text_free(&text);
    free(record);
}

static bool take_turn_to_tell(struct gg_job_head *head, void *unused)
{
    (void)unused;
    return !head->accounts.has_told++;
}

void gg_step_usage_task_ends(spank_t spank)
{
    uint32_t tasks = 1;
    if (!usage.is_open || usage.holding.is_side_step)
        return;
    if (gg_this_step()->kind == GG_STEP_SRUN)
        spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks);
    if (++usage.ended_tasks != tasks)
        return;
    gg_keeper_dismiss();
    if (!usage.lasts_whole_job && gg_job_file_has_other(usage.file, GG_ROLE_SCRIPT))
        return;
    struct gg_usage_record *record = read_record();
    /* An older record is from an earlier step, or from before the job was requeued. */
    bool is_due =
        record && record->summary[0] && record->written_at_ms >= (uint64_t)usage.started_ms &&
        (usage.lasts_whole_job || gg_job_file_change_head(usage.file, take_turn_to_tell, NULL));
    /* slurmstepd's stderr is the first task's, which nobody may be reading. */
    struct pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (is_due && poll(&room, 1, 0) == 1 && room.revents == POLLOUT)
        gg_write_all(STDERR_FILENO, record->summary, strlen(record->summary));
    free(record);
}

static bool keeps_nothing(void)
{
    struct gg_job_head head;
    struct gg_usage_record *record = read_record();
    bool has_record = record != NULL;
    free(record);
    return !has_record && gg_job_file_read_head(usage.file, &head) && !head.wishes.quiet_seconds;
}

static void log_and_clear_up(const struct gg_settings *settings)
{
    const struct gg_step *step = gg_this_step();
    int file = usage.file;
    bool is_over = usage.lasts_whole_job || step->kind == GG_STEP_EXTERN;
    bool is_empty = keeps_nothing();
    /* Of two steps that end together, at least the second finds itself alone. */
    gg_job_file_drop_role(file, GG_ROLE_WORK);
    gg_job_file_drop_role(file, GG_ROLE_STEP);
    if (!is_empty && (is_over || !gg_job_file_has_other(file, GG_ROLE_WORK)))
        gg_job_file_log(file, step->job, is_over);

    char unused[8];
    struct gg_text why = GG_TEXT(unused);
    int folder = gg_folder_open(settings->state_dir, geteuid(), false, &why);
    if (folder < 0)
        return;
    if (is_over || is_empty)
        gg_job_file_remove(folder, step->job, file, is_over);
    if (!is_empty)
        gg_job_files_sweep(folder, FORGET_AFTER_SECONDS);
    close(folder);
}

void gg_step_usage_ends(const struct gg_settings *settings)
{
    if (!usage.is_open)
        return;
    usage.is_open = false;
    bool another_ends_later =
        gg_job_file_has_other(usage.file, GG_ROLE_EXTERN) ||
        (gg_this_step()->kind == GG_STEP_SRUN && gg_job_file_has_other(usage.file, GG_ROLE_SCRIPT));
    if (!another_ends_later && !usage.holding.is_side_step)
        log_and_clear_up(settings);
    close(usage.file);
}
