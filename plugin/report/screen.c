/* The report for people: totals, the top few of each table, and a chart, on one screen. */
#include "screen.h"

enum { SCREEN_LINES = 30 };

static uint64_t total_of(const struct gg_screen *screen, enum gg_measure measure)
{
    return gg_row_value(&screen->summary->total, measure);
}

static struct gg_label amount_of(const struct gg_screen *screen, enum gg_measure measure)
{
    return gg_amount_in(&screen->summary->total, measure);
}

static size_t rows_with(const struct gg_screen *screen, enum gg_table_id id,
                        enum gg_measure measure)
{
    const struct gg_table *table = &screen->summary->tables[id];
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++)
        count += gg_row_value(table->rows[i], measure) > 0;
    return count;
}

static void add_partitions(const struct gg_screen *screen, enum gg_measure measure)
{
    if (screen->detail == GG_FULL && rows_with(screen, GG_BY_PARTITION, measure) > 1)
        gg_screen_add_top(screen, GG_BY_PARTITION, measure);
}

static struct gg_label period_of(const struct gg_source *source)
{
    struct gg_label period = {""};
    struct gg_text text = GG_TEXT(period.text);
    int64_t first = gg_local_day(source->period.first);
    int64_t last = gg_local_day(source->period.last);
    if (source->period.first != GG_NO_TIME)
        gg_text_add(&text, ", %s", gg_day_name(first).text);
    if (last > first)
        gg_text_add(&text, " to %s", gg_day_name(last).text);
    return period;
}

struct phrase {
    enum gg_measure measure;
    const char *words;
};

/* Leaves out the figures that are 0, and the whole line if all are. */
static void add_figures(const struct gg_screen *screen, int indent, const char *opening,
                        const struct phrase *phrases)
{
    struct gg_text list = gg_text_growing();
    for (; phrases->words; phrases++)
        if (total_of(screen, phrases->measure))
            gg_text_add(&list, "%s%s %s", list.length ? ", " : "",
                        amount_of(screen, phrases->measure).text, phrases->words);
    if (list.length)
        gg_screen_say(screen, indent, "%s %s.", opening, list.data);
    gg_text_free(&list);
}

static void add_history(const struct gg_screen *screen)
{
    const struct gg_summary *summary = screen->summary;
    gg_screen_say(screen, 0, "Past jobs%s, judged by %s", period_of(&summary->history).text,
                  summary->policy.text);
    gg_screen_say(screen, 2, "Would be refused: %s of %s, with %s CPU-hours on GPU nodes",
                  amount_of(screen, GG_WOULD_REFUSE).text,
                  gg_counted(total_of(screen, GG_PAST_JOBS), "job").text,
                  amount_of(screen, GG_WOULD_REFUSE_CPU_TIME).text);
    gg_screen_add_top(screen, GG_BY_USER, GG_WOULD_REFUSE);
    gg_screen_add_top(screen, GG_BY_PARTITION, GG_WOULD_REFUSE);
    if (screen->detail > GG_BRIEF)
        gg_screen_add_top(screen, GG_BY_REFUSAL_CAUSE, GG_WOULD_REFUSE);
    if (total_of(screen, GG_WOULD_ONLY_REPORT))
        gg_screen_say(screen, 4, "%s of them would still pass while submit is warn or log.",
                      amount_of(screen, GG_WOULD_ONLY_REPORT).text);
    add_figures(screen, 4, "Not counted:",
                (struct phrase[]){{GG_EXEMPT_JOBS, "exempt"},
                                  {GG_UNDECIDED_JOBS, "that history cannot decide"},
                                  {0}});
}

static void add_broken_rules(const struct gg_screen *screen, enum gg_measure measure)
{
    gg_screen_add_top(screen, GG_BY_REFUSAL_CAUSE, measure);
    if (screen->detail > GG_BRIEF)
        gg_screen_add_top(screen, GG_BY_USER, measure);
    add_partitions(screen, measure);
}

static void add_corrections(const struct gg_screen *screen)
{
    if (total_of(screen, GG_THEN_UNKNOWN) == total_of(screen, GG_REFUSALS))
        gg_screen_say(screen, 4, "It is not known whether a corrected job followed.");
    else
        add_figures(screen, 4, "Within a day:",
                    (struct phrase[]){{GG_THEN_GPU_JOB, "corrected"},
                                      {GG_THEN_OTHER_JOB, "went on without GPUs"},
                                      {GG_THEN_NO_JOB, "sent no job"},
                                      {GG_THEN_UNKNOWN, "unknown"},
                                      {0}});
}

static void add_refusals(const struct gg_screen *screen)
{
    uint64_t refused = total_of(screen, GG_REFUSALS);
    uint64_t let_through = total_of(screen, GG_LET_THROUGH);
    bool has_own_lists = let_through && (!refused || screen->detail == GG_FULL);
    if (let_through && !has_own_lists)
        gg_screen_say(screen, 2, "Refused: %s, and %s let through by submit=warn or log",
                      gg_counted(refused, "job").text, amount_of(screen, GG_LET_THROUGH).text);
    else if (refused || !let_through)
        gg_screen_say(screen, 2, "Refused: %s", gg_counted(refused, "job").text);
    if (refused) {
        add_broken_rules(screen, GG_REFUSALS);
        add_corrections(screen);
    }
    if (has_own_lists) {
        gg_screen_say(screen, 2, "Broke a rule, and let through by submit=warn or log: %s",
                      gg_counted(let_through, "job").text);
        add_broken_rules(screen, GG_LET_THROUGH);
    }
}

static void add_idle_time(const struct gg_screen *screen, const char *what, const char *unit,
                          enum gg_measure held_measure, enum gg_measure idle_measure)
{
    uint64_t held = total_of(screen, held_measure);
    uint64_t idle = total_of(screen, idle_measure);
    /* A job's later part can have idle time of an earlier one, which may be outside the period. */
    idle = idle < held ? idle : held;
    gg_screen_say(screen, 2, "%s: %s of the %s %s that jobs held (%.0f%%)", what,
                  gg_amount(idle, true).text, gg_amount(held, true).text, unit,
                  100 * (double)idle / (double)held);
}

static void add_idle_lists(const struct gg_screen *screen, enum gg_measure measure)
{
    gg_screen_add_top(screen, GG_BY_USER, measure);
    add_partitions(screen, measure);
    gg_screen_add_top(screen, GG_BY_IDLE_CAUSE, measure);
}

static void add_time_not_idle(const struct gg_screen *screen)
{
    const struct gg_row *waiting =
        gg_table_find(&screen->summary->tables[GG_BY_IDLE_CAUSE], gg_span("waiting-for-cpus"));
    struct gg_text list = gg_text_growing();
    if (waiting && waiting->counts[GG_HELD_TIME] > waiting->counts[GG_IDLE_TIME])
        gg_text_add(
            &list, "%s h slowed by too few CPUs",
            gg_amount(waiting->counts[GG_HELD_TIME] - waiting->counts[GG_IDLE_TIME], true).text);
    if (total_of(screen, GG_UNMEASURED_TIME))
        gg_text_add(&list, "%s%s h not measured", list.length ? ", " : "",
                    amount_of(screen, GG_UNMEASURED_TIME).text);
    if (list.length)
        gg_screen_say(screen, 4, "Not counted as idle: %s.", list.data);
    gg_text_free(&list);
}

static void add_usage(const struct gg_screen *screen)
{
    bool has_whole = total_of(screen, GG_HELD_TIME) > 0;
    bool has_shares = total_of(screen, GG_SHARED_TIME) > 0;
    if (has_whole) {
        add_idle_time(screen, "Idle GPUs", "GPU-hours", GG_HELD_TIME, GG_IDLE_TIME);
        add_idle_lists(screen, GG_IDLE_TIME);
        add_time_not_idle(screen);
    }
    if (has_shares)
        add_idle_time(screen, "Idle shares of GPUs", "hours", GG_SHARED_TIME, GG_IDLE_SHARED_TIME);
    if (has_shares && (!has_whole || screen->detail == GG_FULL))
        add_idle_lists(screen, GG_IDLE_SHARED_TIME);
    if (!has_whole && !has_shares)
        gg_screen_say(screen, 2, "Idle GPUs: unknown, because the log has no measured job");
}

static void add_faults(const struct gg_screen *screen)
{
    if (total_of(screen, GG_JOB_FAULTS))
        gg_screen_say(screen, 2, "Faults reported by jobs (not verified): %s, on %s",
                      amount_of(screen, GG_JOB_FAULTS).text,
                      gg_counted(rows_with(screen, GG_BY_NODE, GG_JOB_FAULTS), "node").text);
    gg_screen_add_top(screen, GG_BY_NODE, GG_JOB_FAULTS);
    if (total_of(screen, GG_UNCLEAR_FAULTS))
        gg_screen_say(screen, 2, "Faults that may be the job's own or the node's: %s, on %s",
                      amount_of(screen, GG_UNCLEAR_FAULTS).text,
                      gg_counted(rows_with(screen, GG_BY_NODE, GG_UNCLEAR_FAULTS), "node").text);
    if (screen->detail > GG_BRIEF)
        gg_screen_add_top(screen, GG_BY_NODE, GG_UNCLEAR_FAULTS);
    size_t nodes = rows_with(screen, GG_BY_NODE, GG_HEALTH_FAULTS);
    if (nodes || total_of(screen, GG_DRAINS) || total_of(screen, GG_RESUMES))
        gg_screen_say(screen, 2, "Faults found by gpuguard health: %s, with %s and %s",
                      gg_counted(nodes, "node").text,
                      gg_counted(total_of(screen, GG_DRAINS), "drain").text,
                      gg_counted(total_of(screen, GG_RESUMES), "resume").text);
    gg_screen_add_top(screen, GG_BY_NODE, GG_HEALTH_FAULTS);
}

static void add_log(const struct gg_screen *screen)
{
    const struct gg_summary *summary = screen->summary;
    uint64_t lines = total_of(screen, GG_COUNTED_LINES);
    gg_screen_say(screen, 0, "Log%s, from %s: %s, %s unreadable", period_of(&summary->log).text,
                  summary->log.name.text, gg_counted(lines, "line").text,
                  gg_amount(summary->log.unreadable, false).text);
    if (!lines) {
        gg_screen_say(screen, 2, "It has no event of gpuguard's%s, and %s of other programs.",
                      summary->since == GG_NO_TIME ? "" : " in this time",
                      gg_counted(summary->other_lines, "line").text);
        return;
    }
    add_refusals(screen);
    add_usage(screen);
    add_faults(screen);
    add_figures(screen, 2, "Jobs with idle GPUs:",
                (struct phrase[]){{GG_WARNED_JOBS, "warned"},
                                  {GG_ENDED_JOBS, "ended"},
                                  {GG_QUIET_JOBS, "announced it with --gpu-idle"},
                                  {0}});
    add_figures(
        screen, 2, "Jobs that failed a GPU check:",
        (struct phrase[]){{GG_REQUEUED_JOBS, "requeued"}, {GG_STOPPED_JOBS, "stopped"}, {0}});
}

static void add_all(const struct gg_screen *screen)
{
    const struct gg_summary *summary = screen->summary;
    if (summary->history.is_read)
        add_history(screen);
    if (summary->history.is_read && summary->log.is_read)
        gg_text_add(screen->text, "\n");
    if (summary->log.is_read)
        add_log(screen);
    gg_screen_add_chart(screen);
    if (summary->notes.length)
        gg_text_add(screen->text, "\n");
    for (struct gg_span rest = gg_span(summary->notes.data), note;
         gg_span_next(&rest, '\n', &note) && note.length;)
        gg_screen_say(screen, 0, "- %.*s", (int)note.length, note.at);
}

static bool fits(struct gg_screen screen)
{
    struct gg_text draft = gg_text_growing();
    size_t lines = 0;
    screen.text = &draft;
    add_all(&screen);
    for (size_t i = 0; i < draft.length; i++)
        lines += draft.data[i] == '\n';
    gg_text_free(&draft);
    return lines <= SCREEN_LINES;
}

void gg_summary_write_screen(const struct gg_summary *summary, bool is_utf8, struct gg_text *text)
{
    /* Thirty days touch up to six weeks. A total or a note is never left out. */
    static const struct {
        enum gg_detail detail;
        size_t chart_rows;
    } layouts[] = {{GG_FULL, GG_MOST_WEEKS},
                   {GG_FULL, 6},
                   {GG_USUAL, 6},
                   {GG_BRIEF, 6},
                   {GG_BRIEF, 5},
                   {GG_BRIEF, 4}};
    struct gg_screen screen = {.summary = summary, .is_utf8 = is_utf8, .text = text};
    for (size_t i = 0; i < GG_COUNT(layouts); i++) {
        screen.detail = layouts[i].detail;
        screen.chart_rows = layouts[i].chart_rows;
        if (fits(screen))
            break;
    }
    add_all(&screen);
}
