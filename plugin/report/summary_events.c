/* What each event of the log counts as. */
#include "place.h"

#include <string.h>

static bool is(const struct gg_log_line *line, enum gg_key key, const char *value)
{
    return gg_span_is(line->values[key], value);
}

/* The first controller rule logged only the uid. */
static struct gg_span user_of(struct gg_summary *summary, const struct gg_log_line *line)
{
    struct gg_span digits = line->values[GG_KEY_UID];
    uint64_t uid;
    if (line->values[GG_KEY_USER].length)
        return line->values[GG_KEY_USER];
    if (!summary->name_of_uid || !gg_span_number(digits, UINT32_MAX, &uid))
        return digits;
    struct gg_row *known = gg_table_row(&summary->uids, digits);
    if (!known || !gg_span_is(digits, known->name))
        return digits;
    if (!known->alias) {
        struct gg_label name = summary->name_of_uid((uint32_t)uid);
        struct gg_row *user =
            gg_table_row(&summary->tables[GG_BY_USER], name.text[0] ? gg_span(name.text) : digits);
        known->alias = user ? user->name : NULL;
    }
    return gg_span(known->alias);
}

static bool is_one_person(const struct gg_row *user)
{
    return user && strcmp(user->name, GG_UNNAMED) != 0 && strcmp(user->name, GG_OTHERS) != 0;
}

/*
 * 1 for a job's first line about `measure` and `about`, and 0 for any later one. A run of gpuguard
 * health or check has no job, and logs a line for each finding in the same second.
 */
static uint64_t count_once(struct gg_recent *recent, const struct gg_log_line *line,
                           enum gg_measure measure, struct gg_span about)
{
    uint64_t key = gg_key_with(gg_key_for(measure), line->values[GG_KEY_JOB]);
    if (!line->values[GG_KEY_JOB].length) {
        if (line->time == GG_NO_TIME || line->repeats > 1)
            return line->repeats;
        key = gg_key_with(key, line->values[GG_KEY_NODE]);
        key = gg_key_with(key, (struct gg_span){(const char *)&line->time, sizeof line->time});
    }
    return gg_recent_is_new(recent,
                            gg_key_with(gg_key_with(key, line->values[GG_KEY_USER]), about));
}

static void count_job(const struct gg_place *place, const struct gg_log_line *line,
                      enum gg_measure measure)
{
    gg_place_add(place, measure,
                 count_once(&place->summary->incidents, line, measure, gg_span("")));
}

static void name_job(struct gg_place *place, const struct gg_log_line *line)
{
    struct gg_span partitions = line->values[GG_KEY_PARTITION];
    struct gg_span first;
    gg_span_next(&partitions, ',', &first);
    gg_place_name(place, GG_BY_USER, user_of(place->summary, line));
    gg_place_name(place, GG_BY_PARTITION, first);
    gg_place_name(place, GG_BY_ACCOUNT, line->values[GG_KEY_ACCOUNT]);
}

static void add_refusal(struct gg_place *place, const struct gg_log_line *line,
                        enum gg_measure measure)
{
    struct gg_table *tables = place->summary->tables;
    gg_place_name(place, GG_BY_USER, user_of(place->summary, line));
    gg_place_name(place, GG_BY_ACCOUNT, line->values[GG_KEY_ACCOUNT]);
    gg_place_add(place, measure, line->repeats);
    gg_add_to_each(&tables[GG_BY_PARTITION], line->values[GG_KEY_PARTITION], measure,
                   line->repeats);
    gg_add_to_each(&tables[GG_BY_REFUSAL_CAUSE], line->values[GG_KEY_CODE], measure, line->repeats);
}

static void add_refused(struct gg_place *place, const struct gg_log_line *line)
{
    add_refusal(place, line, GG_REFUSALS);
    struct gg_refusal refusal = {place->rows[GG_BY_USER], line->time, line->repeats};
    if (line->time == GG_NO_TIME || !is_one_person(refusal.user) ||
        !gg_follow_up_add_refusal(&place->summary->follow_up, refusal))
        gg_place_add(place, GG_THEN_UNKNOWN, line->repeats);
}

static void add_would_refuse(struct gg_place *place, const struct gg_log_line *line)
{
    add_refusal(place, line,
                line->values[GG_KEY_ROUTE].length ? GG_LET_THROUGH_BY_RULE : GG_LET_THROUGH);
}

/* The parser's limits keep the products within 64 bits. */
static void add_gpu_time(const struct gg_place *place, const struct gg_log_line *line)
{
    /* Eight jobs on shards of one GPU hold it for one hour in an hour, and not for eight. */
    bool is_share = is(line, GG_KEY_SHARED, "yes");
    gg_place_add(place, is_share ? GG_SHARED_TIME : GG_HELD_TIME, line->held * line->repeats);
    gg_place_add(place, is_share ? GG_IDLE_SHARED_TIME : GG_IDLE_TIME, line->idle * line->repeats);
    if (!is_share)
        gg_place_add(place, GG_UNMEASURED_TIME, line->unmeasured * line->repeats);
}

static void add_usage(struct gg_place *place, const struct gg_log_line *line)
{
    struct gg_summary *summary = place->summary;
    name_job(place, line);
    gg_place_add(place, GG_MEASURED_JOBS,
                 count_once(&summary->jobs, line, GG_MEASURED_JOBS, gg_span("")));
    if (is(line, GG_KEY_OUTCOME, "ended"))
        count_job(place, line, GG_ENDED_JOBS);
    /* GPUs that wait for CPUs have a cause, and no idle time. */
    if (line->idle || line->values[GG_KEY_CAUSE].length)
        gg_place_name(place, GG_BY_IDLE_CAUSE, line->values[GG_KEY_CAUSE]);
    gg_place_name(place, GG_BY_NODE, line->values[GG_KEY_NODE]);
    add_gpu_time(place, line);

    /* A job's later lines have only the time since its earlier ones. */
    bool shows_start = line->gpus && !line->values[GG_KEY_PART].length;
    int64_t start = shows_start ? line->time - (int64_t)(line->held / line->gpus) : GG_NO_TIME;
    if (start > GG_NO_TIME && is_one_person(place->rows[GG_BY_USER]))
        gg_follow_up_add_job(&summary->follow_up, place->rows[GG_BY_USER], GG_STARTED_GPU_JOB,
                             start);
}

static void add_idle_warning(struct gg_place *place, const struct gg_log_line *line)
{
    /* Under idle=log, and for an exempt job, only the log hears of it. */
    if (is(line, GG_KEY_MODE, "log"))
        return;
    name_job(place, line);
    count_job(place, line, GG_WARNED_JOBS);
}

static void add_quiet_time(struct gg_place *place, const struct gg_log_line *line)
{
    name_job(place, line);
    count_job(place, line, GG_QUIET_JOBS);
}

/* `measure` says who saw it. The place must have its node. */
static void add_fault(const struct gg_place *place, const struct gg_log_line *line,
                      struct gg_recent *recent, enum gg_measure measure)
{
    struct gg_span code = line->values[GG_KEY_CODE];
    struct gg_row *node = place->rows[GG_BY_NODE];
    struct gg_row *fault = gg_table_row(&place->summary->tables[GG_BY_FAULT], code);
    gg_place_add(place, measure, count_once(recent, line, measure, line->values[GG_KEY_NODE]));
    /* Under another measure, so that a code cannot be taken for a node of the same name. */
    gg_row_add(fault, measure, count_once(recent, line, GG_MEASURE_COUNT, code));
    if (!node || !fault)
        return;
    /* Of the findings of one check, the first is the main one. */
    struct gg_last_fault *last = measure == GG_JOB_FAULTS ? &node->by_job : &node->by_health;
    if (!last->code || line->time > last->time)
        *last = (struct gg_last_fault){fault->name, line->time};
}

static void add_fault_from_job(struct gg_place *place, const struct gg_log_line *line)
{
    struct gg_recent *recent = &place->summary->incidents;
    gg_place_name(place, GG_BY_NODE, line->values[GG_KEY_NODE]);
    add_fault(place, line, recent, GG_JOB_FAULTS);
    uint64_t key = gg_key_with(gg_key_for(GG_REPORTING_USERS), line->values[GG_KEY_NODE]);
    gg_row_add(place->rows[GG_BY_NODE], GG_REPORTING_USERS,
               gg_recent_is_new(recent, gg_key_with(key, line->values[GG_KEY_USER])));
}

/* One proves nothing, but many on the same node do. */
static void add_unclear_fault(struct gg_place *place, const struct gg_log_line *line)
{
    struct gg_span node = line->values[GG_KEY_NODE];
    gg_place_name(place, GG_BY_NODE, node);
    gg_place_add(place, GG_UNCLEAR_FAULTS,
                 count_once(&place->summary->incidents, line, GG_UNCLEAR_FAULTS, node));
}

static void add_check(struct gg_place *place, const struct gg_log_line *line)
{
    name_job(place, line);
    if (is(line, GG_KEY_OUTCOME, "stopped"))
        count_job(place, line, GG_STOPPED_JOBS);
    else if (is(line, GG_KEY_OUTCOME, "requeued"))
        count_job(place, line, GG_REQUEUED_JOBS);
    else if (!line->values[GG_KEY_OUTCOME].length)
        place->summary->checks_without_outcome += line->repeats;
    if (is(line, GG_KEY_FAULT, "node"))
        add_fault_from_job(place, line);
    else if (is(line, GG_KEY_FAULT, "request or node"))
        add_unclear_fault(place, line);
}

static void add_health(struct gg_place *place, const struct gg_log_line *line)
{
    gg_place_name(place, GG_BY_NODE, line->values[GG_KEY_NODE]);
    if (is(line, GG_KEY_OUTCOME, "resumed")) {
        gg_place_add(place, GG_RESUMES, line->repeats);
        return;
    }
    if (is(line, GG_KEY_OUTCOME, "drained"))
        gg_place_add(place, GG_DRAINS, line->repeats);
    /* A broken node logs this every few minutes, which would push the incidents out. */
    if (is(line, GG_KEY_FAULT, "node"))
        add_fault(place, line, &place->summary->jobs, GG_HEALTH_FAULTS);
}

static void add_event(struct gg_summary *summary, const struct gg_log_line *line)
{
    static const struct {
        const char *name;
        void (*add)(struct gg_place *, const struct gg_log_line *);
    } events[] = {
        {"gpu-usage", add_usage},
        {"refused", add_refused},
        {"would-refuse", add_would_refuse},
        {"gpus-idle", add_idle_warning},
        {"quiet-time", add_quiet_time},
        {"gpu-check", add_check},
        {"health", add_health},
    };
    struct gg_period *period = &summary->log.period;
    if (line->time == GG_NO_TIME) {
        summary->undated_lines += line->repeats;
    } else if (line->time < summary->since) {
        return;
    } else {
        if (period->first == GG_NO_TIME || line->time < period->first)
            period->first = line->time;
        if (line->time > period->last)
            period->last = line->time;
    }
    gg_row_add(&summary->total, GG_COUNTED_LINES, line->repeats);
    gg_row_add(gg_table_row(&summary->tables[GG_BY_EVENT], line->values[GG_KEY_EVENT]),
               GG_COUNTED_LINES, line->repeats);
    for (size_t i = 0; i < GG_COUNT(events); i++) {
        if (is(line, GG_KEY_EVENT, events[i].name)) {
            struct gg_place place = gg_place_at(summary, line->time);
            events[i].add(&place, line);
            return;
        }
    }
}

void gg_summary_add_line(struct gg_summary *summary, struct gg_span text, int64_t latest)
{
    if (!gg_span_trim(text).length)
        return;
    enum gg_line_kind kind = gg_log_line_parse(text, latest, &summary->line);
    if (kind != GG_LINE_REPEAT)
        summary->line_is_event = kind == GG_LINE_EVENT;
    if (summary->line_is_event)
        add_event(summary, &summary->line);
    else if (kind == GG_LINE_UNREADABLE)
        summary->log.unreadable++;
    else
        summary->other_lines++;
}
