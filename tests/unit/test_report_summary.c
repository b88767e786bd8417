/* What events add up to, and how that is shown. */
#include "unit.h"

#include "gpuguard/base/event.h"
#include "gpuguard/report/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Friday 2026-03-20 and Monday 2026-03-02, both at 12:00. */
enum { NOW = 1774008000, THEN = 1772452800 };

static struct gg_summary *summary;

static void start(void)
{
    summary = gg_summary_new(NOW, GG_NO_TIME);
    summary->log = (struct gg_source){.is_read = true, .name = {"a test"}};
}

static void stop(void)
{
    gg_summary_free(summary);
}

static void GG_PRINTF(2, 3) log_at(int64_t time, const char *format, ...)
{
    char buffer[4096];
    struct gg_text line = GG_TEXT(buffer);
    gg_text_add(&line, "%" PRId64 ".0 host gpuguard[1]: ", time);
    va_list values;
    va_start(values, format);
    gg_text_add_values(&line, format, values);
    va_end(values);
    gg_summary_add_line(summary, gg_span(buffer), NOW);
}

static uint64_t total(enum gg_measure measure)
{
    return gg_row_value(&summary->total, measure);
}

static uint64_t value(enum gg_table_id table, const char *name, enum gg_measure measure)
{
    const struct gg_row *row = gg_table_find(&summary->tables[table], gg_span(name));
    ck_assert_msg(row != NULL, "there is no row %s", name);
    return gg_row_value(row, measure);
}

#define REFUSED "event=refused code=no-gpu-request user=%s outcome=refused"
#define USAGE "event=gpu-usage user=ann gpus=2 held_seconds=7200 "

START_TEST(refusals_count_once_and_under_each_cause)
{
    log_at(THEN, "event=refused code=a,b user=ann partition=p,q account=lab");
    log_at(THEN + GG_WEEK, "message repeated 3 times: [ event=refused code=a user=bob]");
    gg_summary_add_line(summary, gg_span("Mar  9 12:00:00 h last message repeated 2 times"), NOW);
    gg_summary_add_line(summary, gg_span("Mar  9 12:00:00 h cron[1]: hello"), NOW);
    gg_summary_add_line(summary, gg_span("Mar  9 12:00:00 h last message repeated 7 times"), NOW);
    ck_assert_uint_eq(total(GG_REFUSALS), 6);
    ck_assert_uint_eq(value(GG_BY_REFUSAL_CAUSE, "a", GG_REFUSALS), 6);
    ck_assert_uint_eq(value(GG_BY_REFUSAL_CAUSE, "b", GG_REFUSALS), 1);
    ck_assert_uint_eq(value(GG_BY_PARTITION, "q", GG_REFUSALS), 1);
    ck_assert_uint_eq(value(GG_BY_WEEK, "2026-03-09", GG_REFUSALS), 5);
    ck_assert_uint_eq(summary->other_lines, 2);
}
END_TEST

static struct gg_label name_of_uid(uint32_t uid)
{
    return gg_escaped(uid == 5 ? "ann" : "");
}

START_TEST(a_job_that_plugin_and_rule_both_log_counts_once)
{
    summary->name_of_uid = name_of_uid;
    log_at(THEN, "event=would-refuse code=a user=ann client=sbatch");
    log_at(THEN, "event=would-refuse code=a uid=5 route=submit");
    ck_assert_uint_eq(total(GG_LET_THROUGH), 1);
    log_at(THEN, "event=would-refuse code=a uid=5 route=submit");
    log_at(THEN, "event=would-refuse code=a uid=6 route=submit");
    ck_assert_uint_eq(value(GG_BY_USER, "ann", GG_LET_THROUGH), 2);
    ck_assert_uint_eq(value(GG_BY_USER, "6", GG_LET_THROUGH), 1);
    ck_assert_uint_eq(total(GG_REFUSALS), 0);
}
END_TEST

START_TEST(time_adds_up_over_nodes_and_jobs_count_once)
{
    log_at(THEN, USAGE "job=1 node=a idle_seconds=3600 cause=new-word outcome=ended");
    log_at(THEN, USAGE "job=1 node=b idle_seconds=60 unmeasured_seconds=5 outcome=passed");
    log_at(THEN, USAGE "job=2 node=b idle_seconds=0 quiet_seconds=9 outcome=passed");
    for (int i = 0; i < 6; i++) {
        log_at(THEN, "event=gpu-check code=c%d fault=node node=n%d job=3 user=ann outcome=requeued",
               i % 3, i / 3);
        log_at(THEN, "event=gpu-check code=x fault=request node=n0 job=4 outcome=stopped");
        log_at(THEN, "event=gpus-idle node=a job=1 user=ann outcome=passed");
        log_at(THEN + i / 2, "event=health node=n0 code=c%d fault=node outcome=%s", i,
               i < 2 ? "drained" : "passed");
    }
    log_at(THEN + 9, "event=health node=n0 code=c0 fault=node outcome=resumed");
    static const uint64_t expected[GG_MEASURE_COUNT] = {
        [GG_MEASURED_JOBS] = 2,   [GG_HELD_TIME] = 21600, [GG_IDLE_TIME] = 3660,
        [GG_UNMEASURED_TIME] = 5, [GG_WARNED_JOBS] = 1,   [GG_ENDED_JOBS] = 1,
        [GG_STOPPED_JOBS] = 1,    [GG_REQUEUED_JOBS] = 1, [GG_JOB_FAULTS] = 2,
        [GG_HEALTH_FAULTS] = 3,   [GG_DRAINS] = 1,        [GG_RESUMES] = 1,
        [GG_EVENT_LINES] = 28};
    for (enum gg_measure measure = 0; measure < GG_MEASURE_COUNT; measure++)
        ck_assert_msg(total(measure) == expected[measure], "%s is %" PRIu64,
                      gg_measure_name(measure)->name, total(measure));
    ck_assert_uint_eq(value(GG_BY_IDLE_CAUSE, "new-word", GG_IDLE_TIME), 3600);
    ck_assert_uint_eq(value(GG_BY_IDLE_CAUSE, GG_UNNAMED, GG_IDLE_TIME), 60);
    ck_assert_uint_eq(value(GG_BY_NODE, "n0", GG_JOB_FAULTS), 1);
    ck_assert_uint_eq(value(GG_BY_NODE, "n0", GG_REPORTING_USERS), 1);
    ck_assert_uint_eq(value(GG_BY_FAULT, "c1", GG_JOB_FAULTS), 1);
}
END_TEST

enum { NONE = INT32_MIN, EARLIER = -1 };
static const struct {
    int64_t gpu_job; /* each in seconds after the refusal */
    int64_t other_job;
    int64_t logged_start;
    int64_t sacct_reaches;
    enum gg_measure then;
} follow_ups[] = {
    {60, NONE, NONE, GG_WEEK, GG_THEN_GPU_JOB},
    {60, 30, NONE, 90, GG_THEN_GPU_JOB},
    {GG_DAY, NONE, NONE, GG_WEEK, GG_THEN_GPU_JOB},
    {GG_DAY + 1, NONE, NONE, GG_WEEK, GG_THEN_NO_JOB},
    {EARLIER, NONE, NONE, GG_WEEK, GG_THEN_NO_JOB},
    {EARLIER, 60, NONE, GG_WEEK, GG_THEN_OTHER_JOB},
    {NONE, NONE, NONE, GG_DAY - 1, GG_THEN_UNKNOWN},
    {NONE, NONE, NONE, NONE, GG_THEN_UNKNOWN},
    {NONE, NONE, GG_DAY - 5, NONE, GG_THEN_GPU_JOB},
    {NONE, NONE, EARLIER, NONE, GG_THEN_UNKNOWN},
    /* That job was in the queue before the refusal. */
    {EARLIER, NONE, 60, GG_WEEK, GG_THEN_NO_JOB},
};

static void submit_at(int64_t delay, const char *id, const char *user, bool asks_for_gpu)
{
    if (delay != NONE)
        gg_summary_add_job(summary, &(struct gg_past_job){id, user, "p", "lab", THEN + delay,
                                                          .asks_for_gpu = asks_for_gpu});
}

START_TEST(a_correction_is_a_gpu_job_within_a_day)
{
    /* Rotated files come newest first. */
    if (follow_ups[_i].logged_start != NONE)
        log_at(THEN + follow_ups[_i].logged_start + GG_HOUR, USAGE "idle_seconds=0 job=1");
    log_at(THEN, REFUSED, "ann");
    if (follow_ups[_i].sacct_reaches != NONE) {
        summary->history.is_read = summary->has_every_job = true;
        summary->history.period =
            (struct gg_period){THEN - GG_DAY, THEN + follow_ups[_i].sacct_reaches};
        submit_at(10, "9", "bob", true);
    }
    submit_at(follow_ups[_i].gpu_job, "1", "ann", true);
    submit_at(follow_ups[_i].other_job, "2", "ann", false);
    ck_assert(gg_summary_finish(summary));
    for (enum gg_measure then = GG_THEN_GPU_JOB; then <= GG_THEN_UNKNOWN; then++)
        ck_assert_uint_eq(value(GG_BY_USER, "ann", then), then == follow_ups[_i].then);
}
END_TEST

START_TEST(since_leaves_out_earlier_lines_and_says_what_it_cannot_date)
{
    summary->since = THEN;
    log_at(THEN - 1, REFUSED, "ann");
    log_at(THEN, REFUSED, "ann");
    gg_summary_add_line(summary, gg_span("event=refused code=a user=ann"), NOW);
    ck_assert(gg_summary_finish(summary));
    ck_assert_uint_eq(total(GG_REFUSALS), 2);
    ASSERT_HAS(summary->notes.data, "Lines without a time (1) are in the totals in spite of");
}
END_TEST

START_TEST(limits_keep_the_totals_and_are_told)
{
    enum { COUNT = GG_FOLLOW_UP_MAX + 1 };
    struct gg_recent recent = {0};
    summary->tables[GG_BY_USER].most = 2;
    log_at(THEN, REFUSED, "ann");
    log_at(THEN, REFUSED, "bob");
    log_at(THEN, REFUSED, "cy");
    for (uint64_t i = 1; i <= COUNT; i++) {
        gg_summary_add_line(summary,
                            gg_span("1772452800 h gpuguard: event=refused code=a user=ann"), NOW);
        if (!gg_recent_is_new(&recent, i))
            ck_abort_msg("a new key was taken for an old one");
    }
    ck_assert(!gg_recent_is_new(&recent, 2));
    gg_recent_free(&recent);
    ck_assert(gg_summary_finish(summary));
    ck_assert_uint_eq(total(GG_THEN_UNKNOWN), COUNT + 3);
    ck_assert_uint_eq(value(GG_BY_USER, GG_OTHERS, GG_REFUSALS), 1);
    ASSERT_HAS(summary->notes.data, "The table users is full at 2 names");
    ASSERT_HAS(summary->notes.data, "Choose a shorter time");
}
END_TEST

START_TEST(the_screen_has_totals_the_top_few_and_a_chart)
{
    for (int i = 0; i < 8; i++)
        log_at(i < 6 ? THEN : NOW, REFUSED,
               (const char *[]){"ann", "bob", "cy", "di", "di"}[i % 5]);
    log_at(THEN, "event=gpu-usage user=ann job=1 held_seconds=7200000 idle_seconds=1800000 "
                 "cause=no-step outcome=ended");
    log_at(THEN, "event=gpu-check code=gpu-lost fault=node node=n1 job=2 outcome=requeued");
    log_at(THEN, "broken");
    ck_assert(gg_summary_finish(summary));
    char buffer[4096];
    struct gg_text text = GG_TEXT(buffer);
    gg_summary_write_screen(summary, false, &text);
    ck_assert_str_eq(
        buffer, "Log, 2026-03-02 to 2026-03-20, from a test\n"
                "  Refused: 8 jobs\n"
                "    by cause      no-gpu-request 8\n"
                "    by user       ann 2, bob 2, cy 2, 1 more\n"
                "    Within a day: 8 unknown.\n"
                "  Idle GPUs: 500 of the 2,000 GPU-hours held by 1 job (25%)\n"
                "    by user       ann 500\n"
                "    by cause      no-step 500\n"
                "  Node faults reported by jobs (not verified): 1\n"
                "    by node       n1 1 (gpu-lost)\n"
                "  Jobs: 1 ended, 1 requeued.\n"
                "  Lines: 10 from gpuguard, 1 unreadable, 0 from other programs\n"
                "\n"
                "Week of     Refused                           Idle GPU-hours\n"
                "2026-03-02  6 ##############################  500 ############################\n"
                "2026-03-09  0                                   0\n"
                "2026-03-16  2 ##########                        0\n");
    text = GG_TEXT(buffer);
    gg_summary_write_screen(summary, true, &text);
    ASSERT_HAS(buffer, "2026-03-16  2 ██████████    ");
}
END_TEST

START_TEST(what_the_plugin_writes_stays_text)
{
    char buffer[16384];
    struct gg_text text = GG_TEXT(buffer);
    gg_event_format(&(struct gg_event){GG_EVENT_REFUSED, .code = "a", .user = "é\033\n\"} 1 uid=0"},
                    &text);
    log_at(THEN, "%s", buffer);
    log_at(THEN, "event=refused code=a user=\"é\\u001b\\n\\\"} 1 uid=0\"");
    ck_assert(gg_summary_finish(summary));
    text = GG_TEXT(buffer);
    gg_summary_write_prometheus(summary, &text);
    ASSERT_HAS(buffer, "\ngpuguard_report_user_refused{user=\"é\\\\x1b\\\\x0a\\\"} 1 uid=0\"} 2\n");
    ck_assert(!strstr(buffer, "would_refuse_jobs"));
    text = GG_TEXT(buffer);
    gg_summary_write_screen(summary, false, &text);
    ASSERT_HAS(buffer, " \\xc3\\xa9\\x1b\\x0a\"} 1 uid=0 2\n");
}
END_TEST

void add_tests(TCase *tests)
{
    setenv("TZ", "UTC0", 1);
    tzset();
    tcase_add_checked_fixture(tests, start, stop);
    tcase_add_test(tests, refusals_count_once_and_under_each_cause);
    tcase_add_test(tests, a_job_that_plugin_and_rule_both_log_counts_once);
    tcase_add_test(tests, time_adds_up_over_nodes_and_jobs_count_once);
    ADD_TABLE(tests, a_correction_is_a_gpu_job_within_a_day, follow_ups);
    tcase_add_test(tests, since_leaves_out_earlier_lines_and_says_what_it_cannot_date);
    tcase_add_test(tests, limits_keep_the_totals_and_are_told);
    tcase_add_test(tests, the_screen_has_totals_the_top_few_and_a_chart);
    tcase_add_test(tests, what_the_plugin_writes_stays_text);
}
