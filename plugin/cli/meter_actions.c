/* What the meter does about its samples. */
#include "meter.h"
#include "usage_fetch.h"

#include "gpuguard/base/child.h"
#include "gpuguard/base/event.h"
#include "gpuguard/usage/messages.h"

#include <sys/socket.h>

enum { MOST_STEP_QUESTIONS = 32, MOST_MISSES = 3, TIME_TO_READ_US = 1000000 };

static bool has_same_nodes(const struct gg_meter *meter)
{
    struct gg_running_job now;
    return gg_controller_running_job(meter->orders.job, meter->node, &now) &&
           now.node_count == meter->record.node_count;
}

void gg_meter_search_steps(struct gg_meter *meter, const struct gg_job_activity *activity)
{
    struct gg_step_search *search = &meter->search;
    uint64_t watched_ms = meter->record.history.evidence.watched_ms;
    /* A step may start late or from outside, and a job may give nodes back. No srun shows that. */
    bool is_due =
        watched_ms >= gg_meter_rules(meter).after_ms && watched_ms >= 2 * search->checked_at_ms;
    if (search->is_given_up || !meter->wishes.has_script || meter->record.node_count < 2 ||
        meter->job.is_heterogeneous ||
        (search->questions && activity->srun_key == search->srun_key && !is_due))
        return;
    if (is_due) {
        search->checked_at_ms = watched_ms;
        search->is_given_up = !has_same_nodes(meter);
        if (search->is_given_up)
            return;
    }
    int steps = gg_controller_strike_step_nodes(meter->orders.job, meter->node, &search->nodes);
    /* An srun may be just starting, or waiting for its resources. */
    search->misses = activity->srun_key && !steps ? search->misses + 1 : 0;
    search->srun_key = search->misses ? 0 : activity->srun_key;
    search->steps_seen += steps > 0;
    search->is_given_up = steps < 0 || !search->nodes.count || search->misses == MOST_MISSES ||
                          ++search->questions == MOST_STEP_QUESTIONS;
}

static bool knows_stepless_nodes(const struct gg_meter *meter)
{
    const struct gg_step_search *search = &meter->search;
    const struct gg_history *history = &meter->record.history;
    return search->questions && !search->is_given_up && !search->misses &&
           !history->evidence.had_remote_shell && !history->evidence.had_gap &&
           (search->steps_seen || !meter->wishes.has_wide_step);
}

/* The labels hold what the description points to. */
struct wording {
    struct gg_policy policy;
    struct gg_idle_rules rules;
    struct gg_label node;
    struct gg_label gpu_type;
    struct gg_label stepless;
    struct gg_job_description job;
};

static void prepare_wording(const struct gg_meter *meter, struct wording *wording)
{
    bool has_stepless = knows_stepless_nodes(meter);
    *wording = (struct wording){
        .policy = gg_meter_policy(meter),
        .rules = gg_meter_rules(meter),
        .node = gg_escaped(meter->node),
        .gpu_type = gg_escaped(meter->job.gpu_type),
        .stepless = gg_escaped(meter->search.nodes.names),
        .job = {.id = meter->job.name,
                .number = meter->orders.job,
                .node = wording->node.text,
                .node_count = meter->job.node_count,
                .cpus = meter->record.history.evidence.cpus,
                .gpu_type = meter->job.gpu_type[0] ? wording->gpu_type.text : NULL,
                .stepless_nodes = has_stepless ? wording->stepless.text : NULL,
                .stepless_count = has_stepless ? meter->search.nodes.count : 0,
                .has_whole_node = meter->job.has_extra_gpus,
                .sees_end = meter->wishes.sees_end,
                .is_ended = meter->record.is_ended,
                .policy = &wording->policy},
    };
}

/* Logs the finding, and shows it unless the site only logs. True if it reached the controller. */
static bool tell(const struct gg_meter *meter, struct gg_findings *findings, enum gg_cause cause)
{
    if (!findings->count)
        return false;
    enum gg_mode mode = gg_meter_policy(meter).idle;
    char job[16];
    gg_format(job, sizeof job, "%u", meter->orders.job);
    if (findings->items[0].severity != GG_ERROR)
        gg_log(&(struct gg_event){GG_EVENT_GPUS_IDLE, .code = gg_code_name(findings->items[0].code),
                                  .mode = gg_mode_name(mode), .node = meter->node, .job = job,
                                  .user = meter->record.user, .partition = meter->job.partition,
                                  .cause = gg_cause_name(cause)});
    struct gg_text text = gg_text_growing();
    gg_finding_format(&text, &findings->items[0], NULL);
    bool is_sent = mode < GG_LOG && gg_controller_notify(meter->orders.job, text.data);
    gg_text_free(&text);
    gg_findings_clear(findings);
    return is_sent;
}

static void warn_of_idle_gpus(struct gg_meter *meter)
{
    struct gg_history *history = &meter->record.history;
    struct gg_idle_rules rules = gg_meter_rules(meter);
    uint64_t idle = gg_take_idle_gpus(history, &rules);
    bool tells_of_nodes = knows_stepless_nodes(meter) && !history->has_told_of_nodes &&
                          (idle || history->evidence.watched_ms >= rules.after_ms);
    if (!idle && !tells_of_nodes)
        return;
    struct gg_findings findings = {0};
    struct wording wording;
    history->has_told_of_nodes |= tells_of_nodes;
    gg_meter_find_exemption(meter);
    prepare_wording(meter, &wording);
    gg_add_idle_warning(history, &wording.rules, &wording.job, idle, &findings);
    tell(meter, &findings, idle ? gg_idle_cause(history, idle) : GG_CAUSE_NO_STEP);
}

/* For how long every other node has been measured idle, less any longer quiet time of its own. */
static uint64_t others_idle_ms(const struct gg_meter *meter)
{
    static struct gg_usage_record record;
    if (meter->job.node_count == 1)
        return UINT64_MAX;
    struct gg_side_step_result step =
        gg_usage_ask_nodes(&(struct gg_job_state){.id = meter->orders.job}, meter->job.node_count);
    uint64_t least_ms = UINT64_MAX;
    for (unsigned node = 0; node < meter->job.node_count && least_ms; node++) {
        uint64_t idle_ms = 0;
        if (gg_usage_record_decode(step.output, node, &record) && record.run == meter->record.run &&
            record.is_current && !record.is_suspended)
            idle_ms = gg_history_all_idle_ms(&record.history);
        if (record.quiet_seconds > meter->wishes.quiet_seconds &&
            idle_ms < 1000 * (uint64_t)record.quiet_seconds)
            idle_ms = 0;
        least_ms = idle_ms < least_ms ? idle_ms : least_ms;
    }
    gg_side_step_free(&step);
    return least_ms;
}

/* The job may have been suspended, made smaller or moved to another account, since the meter
 * started. */
static bool may_be_ended_now(struct gg_meter *meter)
{
    struct gg_running_job now;
    if (!gg_controller_running_job(meter->orders.job, meter->node, &now) || !now.is_running ||
        now.start != meter->job.start || now.node_rank != 0)
        return false;
    meter->job = now;
    gg_meter_find_exemption(meter);
    meter->site_stopped_enforcing = !gg_site_still_enforces(meter);
    return gg_meter_policy(meter).idle == GG_ENFORCE;
}

/* True if the controller has taken the message. */
static bool tell_of_limit(const struct gg_meter *meter, enum gg_limit_step step)
{
    struct gg_findings findings = {0};
    struct wording wording;
    prepare_wording(meter, &wording);
    gg_add_limit_finding(&meter->record.history, &wording.rules, &wording.job, step, &findings);
    return tell(meter, &findings, GG_CAUSE_NONE);
}

static void end_job(struct gg_meter *meter)
{
    meter->record.is_ended = true;
    gg_meter_publish(meter);
    /* A batch job hears of it in its summary. A cancelled srun may no longer pass that on. */
    if (!meter->job.is_batch)
        tell_of_limit(meter, GG_LIMIT_END);
    /* Both the record and the message must arrive before the job is gone. */
    gg_sleep_us(TIME_TO_READ_US);
    meter->record.is_ended = gg_controller_cancel(&meter->job);
}

static void enforce_limit(struct gg_meter *meter)
{
    struct gg_history *history = &meter->record.history;
    struct gg_idle_rules rules = gg_meter_rules(meter);
    enum gg_limit_step step = gg_limit_step(history, &rules, UINT64_MAX);
    if (step == GG_LIMIT_NOT_NEAR || meter->record.is_ended)
        return;
    uint64_t others_ms = may_be_ended_now(meter) ? others_idle_ms(meter) : 0;
    if (gg_limit_step(history, &rules, others_ms) != step)
        gg_limit_postpone(history, &rules, others_ms);
    else if (step == GG_LIMIT_END)
        end_job(meter);
    else if (tell_of_limit(meter, step))
        history->final_warning_at_ms = history->held_ms;
    else
        gg_limit_postpone(history, &rules, 0);
}

void gg_meter_act(struct gg_meter *meter)
{
    warn_of_idle_gpus(meter);
    enforce_limit(meter);
}

static void write_summary(struct gg_meter *meter)
{
    struct gg_usage_record *record = &meter->record;
    struct gg_text summary = GG_TEXT(record->summary);
    struct gg_findings findings = {0};
    struct wording wording;
    prepare_wording(meter, &wording);
    if (!record->is_ended || meter->job.is_batch)
        gg_add_summary(&record->history, &wording.rules, &wording.job, &findings);
    if (findings.count)
        gg_meter_find_exemption(meter);
    if (findings.count && gg_meter_policy(meter).idle < GG_LOG)
        gg_finding_format(&summary, &findings.items[0], NULL);
    gg_findings_clear(&findings);
}

void gg_meter_publish(struct gg_meter *meter)
{
    struct gg_usage_record *record = &meter->record;
    struct gg_idle_rules rules = gg_meter_rules(meter);
    const char *cause = gg_cause_name(gg_waste_of(&record->history, &rules).cause);
    write_summary(meter);
    record->totals = gg_usage_totals_of(&record->history);
    record->written_at_ms = (uint64_t)gg_now_ms();
    record->idle_after_seconds = (uint32_t)(rules.after_ms / 1000);
    record->quiet_seconds = meter->wishes.quiet_seconds;
    gg_format(record->mode, sizeof record->mode, "%s", gg_mode_name(gg_meter_policy(meter).idle));
    gg_format(record->cause, sizeof record->cause, "%s", cause ? cause : "");
    send(GG_METER_FD, record, gg_usage_record_size(record), MSG_NOSIGNAL | MSG_DONTWAIT);
}
