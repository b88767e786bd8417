#include "usage_traces.h"

#include "gpuguard/usage/job_file.h"

#include <fcntl.h>
#include <unistd.h>

static struct gg_usage_record record;
static struct gg_usage_record copy;
static int folder;

static void set_up(void)
{
    struct trace *trace = new_trace(2, GG_WARN);
    play(trace, HOURS, "W.");
    record = (struct gg_usage_record){
        .format = GG_USAGE_FORMAT, .run = 1000, .node = "gpu1", .history = trace->history};
    folder = open(scratch_folder(), O_RDONLY | O_DIRECTORY);
}

static bool is_there(void)
{
    return faccessat(folder, "usage-7", F_OK, 0) == 0;
}

START_TEST(a_record_passes_as_text_among_other_lines)
{
    struct gg_text text = gg_text_growing();
    gg_text_add(&text, "a prolog's greeting\n");
    gg_usage_record_encode(&record, 1, &text);
    record.run = 5;
    gg_usage_record_encode(&record, 10, &text);
    ck_assert(gg_usage_record_decode(text.data, 10, &copy));
    ck_assert_mem_eq(&copy, &record, gg_usage_record_size(&record));
    ck_assert(gg_usage_record_decode(text.data, 1, &copy) && copy.run == 1000);
    ck_assert(!gg_usage_record_decode(text.data, 0, &copy) &&
              !gg_usage_record_decode(NULL, 0, &copy));
    text.data[text.length - 10] = '\0';
    ck_assert(!gg_usage_record_decode(text.data, 10, &copy));
    gg_text_free(&text);
}
END_TEST

START_TEST(a_forged_record_is_refused)
{
    size_t size = gg_usage_record_size(&record);
    record.format += _i == 0;
    record.history.gpu_count += _i == 1 ? 100 : 0;
    record.history.column_ms *= _i != 2;
    record.history.held_ms *= _i == 3 ? 100 : 1;
    record.history.gpus[1].obstacle = _i == 4 ? GG_OBSTACLE_COUNT : 0;
    memset(record.summary, 'x', sizeof record.summary);
    ck_assert(gg_usage_record_make_safe(&record, size) == (_i == 5));
    ck_assert(_i != 5 || strlen(record.summary) == sizeof record.summary - 1);
}
END_TEST

START_TEST(only_one_step_runs_the_meter)
{
    int first = gg_job_file_open(folder, 7, true);
    int second = gg_job_file_open(folder, 7, false);
    ck_assert(gg_job_file_take_role(first, GG_ROLE_METER) &&
              !gg_job_file_take_role(second, GG_ROLE_METER));
    gg_job_file_write_record(first, &record);
    gg_job_file_remove(folder, 7, first, false);
    ck_assert(is_there() && gg_job_file_has_other(second, GG_ROLE_STEP));
    close(first);
    ck_assert(gg_job_file_take_role(second, GG_ROLE_METER) &&
              gg_job_file_read_record(second, &copy));
    ck_assert_mem_eq(&copy, &record, gg_usage_record_size(&record));
    ck_assert_int_eq(pwrite(second, "!", 1, 5000), 1);
    ck_assert(!gg_job_file_read_record(second, &copy));
    gg_job_file_remove(folder, 7, second, false);
    ck_assert(!is_there() && gg_job_file_open(folder, 7, false) < 0);
}
END_TEST

START_TEST(a_thousand_steps_log_few_lines_and_lose_nothing)
{
    struct gg_job_head head;
    int file = gg_job_file_open(folder, 7, true);
    for (int step = 0; step < 1000; step++) {
        record.totals.held += 2ULL * 20;
        record.totals.idle += 20;
        gg_job_file_write_record(file, &record);
        gg_job_file_log(file, 7, false);
    }
    ck_assert(gg_job_file_read_head(file, &head) && head.accounts.lines == 13);
    gg_job_file_log(file, 7, true);
    gg_job_file_log(file, 7, true);
    ck_assert(gg_job_file_read_head(file, &head) && head.accounts.lines == 14);
    ck_assert(head.accounts.logged.held == 40000 && head.accounts.logged.idle == 20000);

    record.run++;
    record.totals = (struct gg_usage_totals){.held = 5};
    gg_job_file_write_record(file, &record);
    gg_job_file_log(file, 7, false);
    ck_assert(gg_job_file_read_head(file, &head) && head.accounts.lines == 1);
}
END_TEST

START_TEST(the_sweep_takes_only_old_files_that_no_step_has_open)
{
    int file = gg_job_file_open(folder, 7, true);
    gg_job_files_sweep(folder, 0);
    close(file);
    gg_job_files_sweep(folder, 3600);
    ck_assert(is_there());
    gg_job_files_sweep(folder, 0);
    ck_assert(!is_there());
}
END_TEST

START_TEST(a_file_of_another_format_is_left_alone)
{
    struct gg_job_head head;
    int file = gg_job_file_open(folder, 7, true);
    ck_assert_int_eq(write(file, "gpuguard-usage 2\n", 17), 17);
    ck_assert(!gg_job_file_read_head(file, &head));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, a_record_passes_as_text_among_other_lines);
    tcase_add_loop_test(tests, a_forged_record_is_refused, 0, 6);
    tcase_add_test(tests, only_one_step_runs_the_meter);
    tcase_add_test(tests, a_thousand_steps_log_few_lines_and_lose_nothing);
    tcase_add_test(tests, the_sweep_takes_only_old_files_that_no_step_has_open);
    tcase_add_test(tests, a_file_of_another_format_is_left_alone);
}
