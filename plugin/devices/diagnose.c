#include "gpuguard/devices/driver.h"

#include "nvidia_api.h"

#include <inttypes.h>
#include <string.h>

struct evidence {
    char *const *environment;
    const struct gg_device_files *files;
    const struct gg_driver_report *report;
    struct gg_grant grant;
};

static bool is_in_container(char *const *environment)
{
    return gg_env(environment, "APPTAINER_CONTAINER") ||
           gg_env(environment, "SINGULARITY_CONTAINER") || gg_env(environment, "container");
}

static void report_no_library(const struct evidence *evidence, struct gg_findings *findings)
{
    struct gg_finding *finding = gg_add_finding(findings, GG_NO_DRIVER_LIBRARY,
                                                "there is no usable libcuda.so.1 (CUDA error 35)");
    gg_advise(finding, "%s", gg_escaped(evidence->report->library).text);
    finding->fault = is_in_container(evidence->environment) ? GG_FAULT_REQUEST : GG_FAULT_NODE;
    gg_advise(finding, "In a container, pass the driver in: apptainer --nv, docker --gpus.");
}

static void report_mismatch(const struct gg_driver_report *report, struct gg_findings *findings)
{
    const char *suffix = strstr(report->library, "libcuda.so.");
    const char *library_version = suffix ? suffix + strlen("libcuda.so.") : "";
    struct gg_finding *finding = gg_add_finding(
        findings, GG_DRIVER_MISMATCH,
        "the driver's library (%s) and kernel module (%s) differ (CUDA error 803)",
        strchr(library_version, '.') ? gg_escaped(library_version).text : "version unknown",
        report->kernel_version[0] ? gg_escaped(report->kernel_version).text : "version unknown");
    finding->fault = strstr(report->library, "compat") ? GG_FAULT_REQUEST : GG_FAULT_NODE;
    if (finding->fault == GG_FAULT_REQUEST)
        gg_advise(finding, "The job loads %s: take its folder out of LD_LIBRARY_PATH.",
                  gg_escaped(report->library).text);
    else
        gg_advise(finding, "The driver was probably upgraded without a reboot.");
}

static void report_unknown_error(const struct evidence *evidence, struct gg_findings *findings)
{
    int error = evidence->report->cuda_error;
    struct gg_finding *finding = gg_add_finding(findings, GG_DRIVER_ERROR,
                                                "the driver fails to start (CUDA error %d)", error);
    if (error != GG_CUDA_UNKNOWN && error != GG_CUDA_OLD_UNKNOWN)
        return;
    if (evidence->files->vendor == GG_VENDOR_NVIDIA && !evidence->files->has_uvm)
        gg_advise(finding, "/dev/nvidia-uvm is missing: an administrator must load nvidia_uvm.");
    else
        gg_advise(finding, "The nvidia_uvm module may be stuck: an administrator can reload it.");
}

static void report_cuda_error(const struct evidence *evidence, struct gg_findings *findings)
{
    const struct gg_driver_report *report = evidence->report;
    struct gg_label library = gg_escaped(report->library);
    switch (report->cuda_error) {
    case GG_CUDA_STUB_LIBRARY:
        gg_advise(gg_add_finding(findings, GG_CUDA_STUB,
                                 "libcuda.so.1 is the toolkit's stub (CUDA error 34)"),
                  "It resolves to %s: take the stub out of LD_LIBRARY_PATH.", library.text);
        break;
    case GG_CUDA_INSUFFICIENT_DRIVER:
        report_no_library(evidence, findings);
        break;
    case GG_CUDA_DEVICE_UNAVAILABLE:
        gg_add_finding(findings, GG_GPU_BUSY, "the GPUs are busy or unavailable (CUDA error 46)");
        break;
    case GG_CUDA_NO_DEVICE:
        if (gg_findings_have_error(findings))
            gg_advise(&findings->items[0], "Programs report this as CUDA error 100.");
        else
            gg_advise(gg_add_finding(findings, GG_NO_CUDA_DEVICE,
                                     "the driver finds no GPU (CUDA error 100)"),
                      report->kernel_version[0] ? "A GPU may have fallen off the bus."
                                                : "NVIDIA's kernel module is not loaded.");
        break;
    case GG_CUDA_SYSTEM_NOT_READY:
        gg_add_finding(findings, GG_FABRIC_NOT_READY,
                       "the fabric manager is not ready (CUDA error 802)");
        break;
    case GG_CUDA_DRIVER_MISMATCH:
        report_mismatch(report, findings);
        break;
    case GG_CUDA_COMPAT_UNSUPPORTED:
        gg_advise(
            gg_add_finding(findings, GG_COMPAT_UNSUPPORTED,
                           "this GPU cannot run a forward-compatibility library (CUDA error 804)"),
            "The job loads %s: take its folder out of LD_LIBRARY_PATH.", library.text);
        break;
    default:
        report_unknown_error(evidence, findings);
    }
}

static void check_gpu(const struct evidence *evidence, size_t ordinal, struct gg_findings *findings)
{
    const struct gg_gpu *gpu = &evidence->report->gpus[ordinal];
    char name[80];
    gg_format(name, sizeof name, "cuda:%zu (%s)", ordinal, gpu->uuid);
    if (gpu->ecc_errors)
        gg_add_finding(findings, GG_ECC_ERRORS, "%s has %" PRIu64 " uncorrected ECC error%s", name,
                       gpu->ecc_errors, gpu->ecc_errors == 1 ? "" : "s");
    /* Others are meant to be on a shared GPU, and on another job's GPU we are the stranger. */
    bool expects_others = gg_env(evidence->environment, "SLURM_SHARDS_ON_NODE") ||
                          gg_env(evidence->environment, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE") ||
                          gg_findings_have(findings, GG_FOREIGN_GPUS);
    if (gpu->compute_mode == GG_COMPUTE_PROHIBITED)
        gg_add_finding(findings, GG_GPU_BUSY, "%s is in prohibited mode (CUDA error 46)", name);
    else if (!gpu->foreign_pid || expects_others)
        return;
    else if (gpu->compute_mode == GG_COMPUTE_EXCLUSIVE)
        gg_add_finding(
            findings, GG_GPU_BUSY,
            "%s is in exclusive mode, and process %u from outside this job holds it (CUDA "
            "error 46)",
            name, gpu->foreign_pid);
    else
        gg_add_finding(findings, GG_FOREIGN_PROCESS, "process %u from outside this job is using %s",
                       gpu->foreign_pid, name);
}

static void check_working_driver(const struct evidence *evidence, struct gg_findings *findings)
{
    const struct gg_driver_report *report = evidence->report;
    const struct gg_grant *grant = &evidence->grant;
    uint64_t given = 0;
    bool as_given = !findings->count && grant->own_known && gg_mask_parse(grant->given, &given);
    size_t expected = as_given ? (size_t)__builtin_popcountll(given) : 1;
    if (report->gpu_count < expected && !gg_findings_have_error(findings))
        gg_add_finding(findings, GG_NO_CUDA_DEVICE,
                       "the driver finds %zu GPUs, and this task should have %zu",
                       report->gpu_count, expected);
    for (size_t i = 0; i < report->gpu_count; i++)
        check_gpu(evidence, i, findings);

    if (report->cpus_are_far)
        gg_advise(gg_add_finding(findings, GG_CPUS_FAR_FROM_GPU,
                                 "this task's CPUs are on another NUMA node than its GPU"),
                  "Copies to the GPU are slower: submit with --gres-flags=enforce-binding.");
    const char *rank = gg_env(evidence->environment, "SLURM_PROCID");
    if (as_given && expected == 1 && grant->holds > 1 && rank && strcmp(rank, "0") == 0)
        gg_advise(gg_add_finding(findings, GG_ONE_GPU_PER_TASK,
                                 "each task sees only its own GPU, as cuda:0"),
                  "Use device 0 in every task, not the local rank.");
}

/* Slurm's own list cannot be the user's mistake: if it selects too little, GPUs are missing. */
static const struct gg_inventory *inventory_for_list(const struct evidence *evidence)
{
    const struct gg_inventory *inventory = &evidence->report->inventory;
    const char *list = gg_env(evidence->environment, "CUDA_VISIBLE_DEVICES");
    bool as_given = list && evidence->grant.given && strcmp(list, evidence->grant.given) == 0;
    bool renumbered = inventory->count == (int)evidence->grant.holds;
    return inventory->count > 0 && (!as_given || renumbered) ? inventory : NULL;
}

/* Outside a job, a host with no sign of a GPU is most likely a login node, and not at fault. */
static void spare_host_without_gpus(const struct evidence *evidence, struct gg_findings *findings)
{
    if (evidence->grant.known || gg_env(evidence->environment, "SLURMD_NODENAME") ||
        evidence->files->present || evidence->report->kernel_version[0])
        return;
    for (size_t i = 0; i < findings->count; i++) {
        struct gg_finding *finding = &findings->items[i];
        if (finding->fault != GG_FAULT_NODE ||
            (finding->code != GG_NO_DRIVER_LIBRARY && finding->code != GG_NO_CUDA_DEVICE))
            continue;
        finding->fault = GG_FAULT_EITHER;
        gg_advise(finding, "This host shows no GPU. On a login node, check in a job instead: "
                           "srun --partition=NAME --gres=gpu:1 gpuguard check");
    }
}

void gg_diagnose(char *const *environment, const struct gg_device_files *files,
                 const struct gg_driver_report *report, struct gg_findings *findings)
{
    struct evidence evidence = {environment, files, report, gg_grant_recorded(environment)};
    if (evidence.grant.known && !evidence.grant.holds) {
        gg_report_no_gpu(environment, findings);
        return;
    }
    gg_check_devices(environment, &evidence.grant, files, inventory_for_list(&evidence), findings);

    bool other_vendor = files->vendor == GG_VENDOR_AMD || files->vendor == GG_VENDOR_OTHER;
    if (other_vendor && !report->gpu_count && !report->kernel_version[0])
        gg_advise(gg_add_finding(findings, GG_NOT_CHECKED, "this node's GPUs are not NVIDIA's"),
                  "Their driver, memory and health were not checked.");
    else if (report->end == GG_PROBE_NOT_RUN)
        gg_add_finding(findings, GG_NOT_CHECKED, "no process could be started to ask the driver");
    else if (report->end == GG_PROBE_NO_LIBRARY)
        report_no_library(&evidence, findings);
    else if (report->end == GG_PROBE_HUNG)
        gg_add_finding(findings, GG_DRIVER_HUNG, "the driver did not answer within %u s, in %s",
                       report->timeout_seconds, gg_escaped(report->doing).text);
    else if (report->end == GG_PROBE_CRASHED)
        gg_add_finding(findings, GG_DRIVER_CRASHED, "the driver crashed in %s (%s)",
                       gg_escaped(report->doing).text,
                       report->signal ? strsignal(report->signal) : "it exited");
    else if (report->cuda_error)
        report_cuda_error(&evidence, findings);
    else
        check_working_driver(&evidence, findings);

    spare_host_without_gpus(&evidence, findings);
    if (report->stubs_folder[0] && !gg_findings_have(findings, GG_CUDA_STUB))
        gg_advise(gg_add_finding(findings, GG_STUBS_ON_PATH,
                                 "LD_LIBRARY_PATH has CUDA's stubs folder %s",
                                 gg_escaped(report->stubs_folder).text),
                  "Programs that load libcuda.so, such as Numba, get error 34: take it out.");
}
