#include "unit.h"

#include "gpuguard/devices/driver.h"

#include <string.h>

static const char *ids_of(const struct gg_selection *selection)
{
    static char buffer[256];
    struct gg_text text = GG_TEXT(buffer);
    for (size_t i = 0; i < selection->count; i++)
        gg_text_add(&text, "%s%d", i ? "," : "", selection->ids[i]);
    return buffer;
}

static const struct gg_inventory four = {
    4, true, {"GPU-8932f937-1", "GPU-89aa", "GPU-77", "GPU-66"}};

static const char *const cuda_lists[][2] = {
    {NULL, "0,1,2,3"},
    {"", ""},
    {"2,1", "2,1"},
    {"0,2,-1,1", "0,2"},
    {"-1", ""},
    {"1,7,0", "1"},
    {"0,1,0", ""},
    {"0, 1", "0,1"},
    {"0 1", "0"},
    {"0-3", "0"},
    {"0;1", "0"},
    {"+3,-0", "3,0"},
    {"0,", "0"},
    {"0,,1", "0"},
    {"all", ""},
    {"NoDevFiles", ""},
    {"[0,1]", ""},
    {"\"0\"", ""},
    {"GPU-8932f937", "0"},
    {"GPU-77,GPU-89,GPU-66", "2"},
    {"GPU-77,GPU-55,GPU-66", "2"},
    {"GPU-7,GPU-77", ""},
    {"GPU-66,2", "3"},
    {"MIG-1234", "-1"},
    {"MIG-GPU-77/1/0", "-1"},
    {"99999999999999999999", ""},
};

START_TEST(cuda_reads_its_list)
{
    struct gg_selection selection;
    gg_read_cuda_list(cuda_lists[_i][0], &four, &selection);
    ck_assert_str_eq(ids_of(&selection), cuda_lists[_i][1]);
}
END_TEST

static const char *const amd_lists[][3] = {
    /* list, ROCr, HIP */
    {"", "", ""},         {"0,1,0,2", "0,1", "0,1"}, {"0, 1", "0,1", "0"},
    {"0-3", "", ""},      {"010", "8", "10"},        {"1,gpu-ab12,2", "1,-1,2", "1,-1,2"},
    {"1,99,2", "1", "1"},
};

START_TEST(rocm_reads_its_lists)
{
    struct gg_selection selection;
    gg_read_rocr_list(amd_lists[_i][0], 16, &selection);
    ck_assert_str_eq(ids_of(&selection), amd_lists[_i][1]);
    gg_read_hip_list(amd_lists[_i][0], 16, &selection);
    ck_assert_str_eq(ids_of(&selection), amd_lists[_i][2]);
}
END_TEST

#define NVIDIA(reachable_)                                                                         \
    {                                                                                              \
        .vendor = GG_VENDOR_NVIDIA, .present = 4, .reachable = (reachable_)                        \
    }
#define AMD(reachable_)                                                                            \
    {                                                                                              \
        .vendor = GG_VENDOR_AMD, .present = 4, .reachable = (reachable_)                           \
    }
#define CUDA "CUDA_VISIBLE_DEVICES="
#define ROCR "ROCR_VISIBLE_DEVICES="
#define STEP "SLURM_STEP_GPUS="

static const struct {
    struct gg_device_files files;
    const char *at_launch;
    const char *later; /* what the script makes of the variables; NULL: nothing */
    const char *codes;
} tasks[] = {
    {NVIDIA(4), STEP "2,3|" CUDA "2,3|" ROCR "2,3", NULL, ""},
    {NVIDIA(2), STEP "2,3|" CUDA "0,1", NULL, ""},
    {NVIDIA(1), STEP "3|SLURM_GPUS_ON_NODE=4|" CUDA "0", NULL, ""},
    {{0}, STEP "2,3|" CUDA "0,1", NULL, ""},
    {NVIDIA(4), STEP "2,3", NULL, ""},
    {NVIDIA(1), STEP "5,6|" CUDA "MIG-a,MIG-b", NULL, ""},
    {NVIDIA(4), STEP "1|" CUDA "GPU-89aa", NULL, ""},
    {NVIDIA(4), STEP "3|CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=50|" CUDA "0", NULL, ""},
    {NVIDIA(4), STEP "2,3|" CUDA "0,1", NULL, "foreign-gpus"},
    {NVIDIA(1), STEP "2,3|" CUDA "0,1", NULL, "devices-unreachable"},
    {NVIDIA(0), STEP "2", NULL, "devices-unreachable"},
    {AMD(4), STEP "2|" ROCR "2|" CUDA "2", NULL, "gpus-hidden"},
    {AMD(4), STEP "2|" ROCR "2|" CUDA "2|HIP_VISIBLE_DEVICES=0", NULL, ""},
    {AMD(1), STEP "2|" ROCR "0|" CUDA "0", NULL, ""},
    {NVIDIA(4), STEP "2,3|" CUDA "2,3", CUDA "0,1", "foreign-gpus"},
    {NVIDIA(4), STEP "2,3|" CUDA "2,3", CUDA "3,2", "device-subset"},
    {NVIDIA(4), STEP "2,3|" CUDA "2,3", "", "foreign-gpus"},
    {NVIDIA(2), STEP "2,3|" CUDA "0,1", "", "device-subset"},
    {NVIDIA(2), STEP "2,3|" CUDA "0,1", CUDA "0,1,2,3", "device-subset"},
    {NVIDIA(2), STEP "2,3|" CUDA "0,1", CUDA "1,2", "device-list-cut"},
    {NVIDIA(2), STEP "2,3|" CUDA "0,1", CUDA "2,3", "gpus-hidden"},
    {NVIDIA(4), STEP "1|" CUDA "GPU-89aa", CUDA "GPU-89", "device-subset"},
    {NVIDIA(4), STEP "1|" CUDA "GPU-89aa", CUDA "GPU-77", "foreign-gpus"},
};

START_TEST(a_tasks_list_against_its_grant)
{
    static struct gg_findings findings;
    char **environment = words_of(tasks[_i].at_launch, '|', NULL);
    struct gg_grant grant =
        gg_grant_at_launch(&(struct gg_launch){environment, false, NULL}, &tasks[_i].files);
    gg_findings_clear(&findings);
    gg_check_devices(tasks[_i].later ? words_of(tasks[_i].later, '|', NULL) : environment, &grant,
                     &tasks[_i].files, NULL, &findings);
    ck_assert_str_eq(codes_of(&findings), tasks[_i].codes);
}
END_TEST

START_TEST(each_kind_of_step_reads_its_own_variable)
{
    char **environment = words_of("SLURM_JOB_GPUS=0,1", '|', NULL);
    ck_assert_uint_eq(gg_launch_holds(&(struct gg_launch){environment, true, NULL}), 2);
    ck_assert_uint_eq(gg_launch_holds(&(struct gg_launch){environment, false, NULL}), 0);
}
END_TEST

#define GIVEN_TWO GG_ENV_HOLDS "=2|" GG_ENV_OWN "=0,1|" GG_ENV_GIVEN "=0,1|" CUDA "0,1"

static const struct {
    const char *environment;
    const char *library;
    const char *codes;
    enum gg_fault fault;
    enum gg_probe_end end;
    int error;
    int gpus;
} reports[] = {
    {GIVEN_TWO, "", "no-cuda-device", GG_FAULT_NODE, GG_PROBE_DONE, 0, 1},
    {CUDA "-1", "", "gpus-hidden", GG_FAULT_REQUEST, GG_PROBE_DONE, 100, 0},
    {"", "/usr/local/cuda/compat/libcuda.so.535.1", "driver-mismatch", GG_FAULT_REQUEST,
     GG_PROBE_DONE, 803, 0},
    {"", "/usr/lib/libcuda.so.550.90", "driver-mismatch", GG_FAULT_NODE, GG_PROBE_DONE, 803, 0},
    {"APPTAINER_CONTAINER=x", "", "no-driver-library", GG_FAULT_REQUEST, GG_PROBE_NO_LIBRARY, 0, 0},
    {"SLURMD_NODENAME=n1", "", "no-driver-library", GG_FAULT_NODE, GG_PROBE_NO_LIBRARY, 0, 0},
    {"", "", "no-driver-library", GG_FAULT_EITHER, GG_PROBE_NO_LIBRARY, 0, 0},
    {"", "", "not-checked", GG_FAULT_NOBODY, GG_PROBE_NOT_RUN, 0, 0},
};

START_TEST(whose_fault_it_is)
{
    static struct gg_driver_report report;
    static struct gg_findings findings;
    report = (struct gg_driver_report){.end = reports[_i].end,
                                       .cuda_error = reports[_i].error,
                                       .gpu_count = (size_t)reports[_i].gpus,
                                       .inventory.count = reports[_i].gpus};
    gg_format(report.library, sizeof report.library, "%s", reports[_i].library);
    gg_findings_clear(&findings);
    gg_diagnose(words_of(reports[_i].environment, '|', NULL), &(struct gg_device_files){0}, &report,
                &findings);
    ck_assert_str_eq(codes_of(&findings), reports[_i].codes);
    ck_assert_int_eq(findings.items[0].fault, reports[_i].fault);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, cuda_reads_its_list, cuda_lists);
    ADD_TABLE(tests, rocm_reads_its_lists, amd_lists);
    ADD_TABLE(tests, a_tasks_list_against_its_grant, tasks);
    tcase_add_test(tests, each_kind_of_step_reads_its_own_variable);
    ADD_TABLE(tests, whose_fault_it_is, reports);
}
