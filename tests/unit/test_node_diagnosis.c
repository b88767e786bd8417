/* What the driver's answers mean, and who is blamed. */
#include "gpu_facts.h"
#include "unit.h"

static struct gg_findings findings;

static const char *diagnosed(const struct gg_driver_report *report, const char *files,
                             struct gg_circumstances circumstances)
{
    struct gg_device_view view = view_of(files);
    gg_findings_clear(&findings);
    gg_diagnose_node(report, &view, circumstances, &findings);
    return verdicts_of(&findings);
}

static const struct {
    enum gg_probe_end end;
    int error;
    const char *code;
    /* Whose fault it is with the system's library, the job's only one, the job's in front of the
     * system's, and in a container. */
    const char *faults;
} failures[] = {
    {GG_PROBE_DONE, 2, "driver-error", "either either either either"},
    {GG_PROBE_DONE, 30, "driver-error", "node node either either"},
    {GG_PROBE_DONE, 34, "cuda-stub", "request request request request"},
    {GG_PROBE_DONE, 35, "no-driver-library", "node either either request"},
    {GG_PROBE_DONE, 46, "gpu-busy", "node node either node"},
    {GG_PROBE_DONE, 100, "no-cuda-device", "node node either either"},
    {GG_PROBE_DONE, 304, "driver-error", "either either either either"},
    {GG_PROBE_DONE, 802, "fabric-not-ready", "node node either node"},
    {GG_PROBE_DONE, 803, "driver-mismatch", "node either either either"},
    {GG_PROBE_DONE, 804, "compat-unsupported", "request request request request"},
    {GG_PROBE_DONE, 805, "driver-error", "either either either either"},
    {GG_PROBE_DONE, 999, "driver-error", "node node either either"},
    {GG_PROBE_NO_LIBRARY, 0, "no-driver-library", "node either either request"},
    {GG_PROBE_HUNG, 0, "driver-hung", "node node either node"},
    {GG_PROBE_HUNG, 802, "fabric-not-ready", "node node either node"},
    {GG_PROBE_CRASHED, 0, "driver-crashed", "node either either either"},
};

START_TEST(the_node_is_blamed_only_where_the_job_cannot_be_the_cause)
{
    static const enum gg_library_origin origins[] = {GG_LIBRARY_SYSTEMS, GG_LIBRARY_JOBS,
                                                     GG_LIBRARY_JOBS_OVERRIDE, GG_LIBRARY_SYSTEMS};
    char **faults = words_of(failures[_i].faults, ' ', NULL);
    for (size_t i = 0; i < GG_COUNT(origins); i++) {
        struct gg_driver_report *report = driver_with("");
        report->end = failures[_i].end;
        report->cuda_error = failures[_i].error;
        report->library_origin = origins[i];
        char expected[80];
        gg_format(expected, sizeof expected, "%s/error/%s", failures[_i].code, faults[i]);
        ck_assert_str_eq(
            diagnosed(report, "0123", (struct gg_circumstances){.is_in_container = i == 3}),
            expected);
    }
}
END_TEST

static const struct gg_circumstances clean;

START_TEST(other_things_that_the_job_can_explain)
{
    struct gg_driver_report *report = driver_with("");
    ck_assert_str_eq(diagnosed(report, "0", (struct gg_circumstances){.uses_mps = true}),
                     "no-cuda-device/error/either");
    ck_assert_str_eq(diagnosed(report, "0", (struct gg_circumstances){.list_is_unproven = true}),
                     "no-cuda-device/error/either");
    report->cuda_error = 999;
    ck_assert_str_eq(diagnosed(report, "0", (struct gg_circumstances){.uses_mps = true}),
                     "driver-error/error/either");
    *report = (struct gg_driver_report){.end = GG_PROBE_NO_LIBRARY, .kernel_version = "550.54"};
    ck_assert_str_eq(diagnosed(report, "0", clean), "no-driver-library/error/either");
    *report = (struct gg_driver_report){.end = GG_PROBE_DONE,
                                        .cuda_error = 803,
                                        .library = "/usr/local/cuda/compat/libcuda.so.535.1",
                                        .library_origin = GG_LIBRARY_JOBS_OVERRIDE};
    ck_assert_str_eq(diagnosed(report, "0", clean), "driver-mismatch/error/request");
}
END_TEST

START_TEST(a_working_gpu_is_stopped_only_if_it_takes_no_process)
{
    struct gg_driver_report *report = driver_with("01");
    struct gg_gpu *gpu = &report->gpus[1];
    ck_assert_str_eq(diagnosed(report, "01", clean), "");
    gpu->ecc_errors = 1;
    ck_assert_str_eq(diagnosed(report, "01", clean), "ecc-errors/warning/node");
    ASSERT_HAS(findings.items[0].seen, "cuda:1 (GPU-a1) has 1 ");
    gpu->ecc_errors = 0;
    gpu->foreign_pid = 77;
    ck_assert_str_eq(diagnosed(report, "01", clean), "foreign-process/warning/node");
    gpu->compute_mode = GG_COMPUTE_EXCLUSIVE;
    ck_assert_str_eq(diagnosed(report, "01", clean), "gpu-busy/error/node");
    ck_assert_str_eq(diagnosed(report, "01", (struct gg_circumstances){.expects_others = true}),
                     "");
    gpu->foreign_pid = 0;
    ck_assert_str_eq(diagnosed(report, "01", clean), "");
    gpu->compute_mode = GG_COMPUTE_PROHIBITED;
    ck_assert_str_eq(diagnosed(report, "01", clean), "gpu-busy/error/node");
}
END_TEST

START_TEST(nvml_failing_after_cuda_worked_is_a_warning)
{
    struct gg_driver_report *report = driver_with("0");
    report->reached_nvml = true;
    report->end = GG_PROBE_HUNG;
    ck_assert_str_eq(diagnosed(report, "0", clean), "driver-hung/warning/either");
    report->end = GG_PROBE_CRASHED;
    ck_assert_str_eq(diagnosed(report, "0", clean), "driver-crashed/warning/either");
}
END_TEST

START_TEST(what_could_not_be_asked_is_not_checked)
{
    struct gg_driver_report *report = driver_with("");
    report->end = GG_PROBE_NO_LIBRARY;
    ck_assert_str_eq(diagnosed(report, "A0", clean), "not-checked/note/nobody");
    ck_assert_str_eq(diagnosed(report, "", clean), "no-driver-library/error/node");
    report->has_other_accelerator = true;
    ck_assert_str_eq(diagnosed(report, "", clean), "not-checked/note/nobody");
    report->end = GG_PROBE_NOT_RUN;
    ck_assert_str_eq(diagnosed(report, "0", clean), "not-checked/warning/nobody");
}
END_TEST

START_TEST(a_stubs_folder_is_a_warning_unless_it_is_the_error)
{
    struct gg_driver_report *report = driver_with("0");
    gg_format(report->stubs_folder, sizeof report->stubs_folder, "/cuda/stubs");
    ck_assert_str_eq(diagnosed(report, "0", clean), "stubs-on-path/warning/request");
    report->cuda_error = 34;
    ck_assert_str_eq(diagnosed(report, "0", clean), "cuda-stub/error/request");
}
END_TEST

START_TEST(a_report_that_vendor_code_has_overwritten_does_no_harm)
{
    struct gg_driver_report *report = driver_with("");
    memset(report, 0x1b, sizeof *report);
    report->end = GG_PROBE_DONE;
    report->gpu_count = _i ? 2 : 65;
    gg_report_make_safe(report);
    diagnosed(report, "0", clean);
    ck_assert(gg_findings_have(&findings, _i ? GG_DRIVER_ERROR : GG_NOT_CHECKED));
    struct gg_text table = gg_text_growing();
    gg_report_add_table(report, "node", &table);
    ck_assert(!strchr(table.data, 0x1b) && (table.length > 0) == _i);
    gg_text_free(&table);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, the_node_is_blamed_only_where_the_job_cannot_be_the_cause, failures);
    tcase_add_test(tests, other_things_that_the_job_can_explain);
    tcase_add_test(tests, a_working_gpu_is_stopped_only_if_it_takes_no_process);
    tcase_add_test(tests, nvml_failing_after_cuda_worked_is_a_warning);
    tcase_add_test(tests, what_could_not_be_asked_is_not_checked);
    tcase_add_test(tests, a_stubs_folder_is_a_warning_unless_it_is_the_error);
    tcase_add_loop_test(tests, a_report_that_vendor_code_has_overwritten_does_no_harm, 0, 2);
}
