#include "gpuguard/devices/driver.h"

#include "gpuguard/base/child.h"
#include "nvidia_api.h"
#include "surroundings.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define AS_MEMBER(symbol, parameters) int(*symbol) parameters;
#define RESOLVE(symbol, parameters) probe->symbol = dlsym(library, #symbol);

struct probe {
    struct gg_driver_report *report;
    const char *job_mark;
    GG_CUDA_CALLS(AS_MEMBER)
    GG_NVML_CALLS(AS_MEMBER)
};

static void doing(struct probe *probe, const char *call)
{
    gg_format(probe->report->doing, sizeof probe->report->doing, "%s", call);
}

/* True if the library has the call and it succeeds. */
#define WORKS(symbol, ...) (doing(probe, #symbol), probe->symbol && probe->symbol(__VA_ARGS__) == 0)

static bool load_cuda(struct probe *probe)
{
    struct gg_driver_report *report = probe->report;
    doing(probe, "loading libcuda.so.1");
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        gg_format(report->library, sizeof report->library, "%s", dlerror());
        return false;
    }
    struct link_map *map;
    char path[PATH_MAX];
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path))
        gg_format(report->library, sizeof report->library, "%s", path);
    GG_CUDA_CALLS(RESOLVE)
    return probe->cuInit != NULL;
}

static void read_uuid(struct probe *probe, int device, struct gg_gpu *gpu)
{
    /* The first call names the whole GPU; the second differs for a MIG instance. */
    struct gg_cuda_uuid whole;
    struct gg_cuda_uuid own;
    if (!WORKS(cuDeviceGetUuid, &whole, device))
        return;
    if (!WORKS(cuDeviceGetUuid_v2, &own, device))
        own = whole;
    struct gg_text text = GG_TEXT(gpu->uuid);
    gg_text_add(&text, memcmp(&own, &whole, sizeof own) == 0 ? "GPU" : "MIG");
    for (size_t i = 0; i < sizeof own.bytes; i++)
        gg_text_add(&text, "%s%02x", i <= 10 && i % 2 == 0 && i != 2 ? "-" : "", own.bytes[i]);
}

static int read_capability(struct probe *probe, int device)
{
    int major;
    int minor;
    if (!WORKS(cuDeviceGetAttribute, &major, GG_CUDA_CAPABILITY_MAJOR, device) ||
        !WORKS(cuDeviceGetAttribute, &minor, GG_CUDA_CAPABILITY_MINOR, device))
        return 0;
    return major * 10 + minor;
}

static void ask_cuda(struct probe *probe)
{
    struct gg_driver_report *report = probe->report;
    int count = 0;
    if (!WORKS(cuDriverGetVersion, &report->cuda_version))
        report->cuda_version = 0;
    doing(probe, "cuInit");
    report->cuda_error = probe->cuInit(0);
    if (report->cuda_error || !WORKS(cuDeviceGetCount, &count))
        return;
    for (int ordinal = 0, device; ordinal < count && ordinal < GG_MAX_GPUS; ordinal++) {
        if (!WORKS(cuDeviceGet, &device, ordinal))
            return;
        struct gg_gpu *gpu = &report->gpus[report->gpu_count++];
        size_t bytes;
        gpu->host_index = gpu->numa_node = -1;
        (void)WORKS(cuDeviceGetName, gpu->model, sizeof gpu->model - 1, device);
        (void)WORKS(cuDeviceGetPCIBusId, gpu->bus_id, sizeof gpu->bus_id - 1, device);
        gpu->memory_bytes = WORKS(cuDeviceTotalMem_v2, &bytes, device) ? bytes : 0;
        gpu->capability = read_capability(probe, device);
        read_uuid(probe, device, gpu);
    }
}

static void ask_health(struct probe *probe, struct gg_gpu *gpu)
{
    void *device;
    unsigned index;
    int mode;
    unsigned long long errors;
    /* Minors, NVML indexes and CUDA ordinals all differ; the bus address is common ground. */
    if (!WORKS(nvmlDeviceGetHandleByPciBusId_v2, gpu->bus_id, &device))
        return;
    if (WORKS(nvmlDeviceGetIndex, device, &index))
        gpu->host_index = (int)index;
    /* The rest is about the whole GPU, and would blame a MIG instance for its neighbours. */
    if (gg_gpu_is_mig(gpu))
        return;
    if (WORKS(nvmlDeviceGetComputeMode, device, &mode))
        gpu->compute_mode = mode == GG_NVML_COMPUTE_PROHIBITED          ? GG_COMPUTE_PROHIBITED
                            : mode == GG_NVML_COMPUTE_EXCLUSIVE_PROCESS ? GG_COMPUTE_EXCLUSIVE
                                                                        : GG_COMPUTE_SHARED;
    if (WORKS(nvmlDeviceGetTotalEccErrors, device, GG_NVML_UNCORRECTED, GG_NVML_VOLATILE, &errors))
        gpu->ecc_errors = errors;

    /* Twice the room that NVML is told of: one driver series wrote larger records. */
    struct gg_nvml_process processes[512] = {0};
    unsigned count = GG_COUNT(processes) / 2;
    if (!WORKS(nvmlDeviceGetComputeRunningProcesses_v3, device, &count, processes))
        return;
    for (unsigned i = 0; i < count && i < GG_COUNT(processes) && !gpu->foreign_pid; i++)
        if (gg_is_foreign_process(processes[i].pid, probe->job_mark))
            gpu->foreign_pid = processes[i].pid;
}

static void ask_nvml(struct probe *probe)
{
    struct gg_driver_report *report = probe->report;
    doing(probe, "loading NVML");
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        return;
    GG_NVML_CALLS(RESOLVE)
    doing(probe, "nvmlInit");
    if (!probe->nvmlInit_v2 || probe->nvmlInit_v2() != 0)
        return;
    (void)WORKS(nvmlSystemGetDriverVersion, report->driver_version,
                sizeof report->driver_version - 1);
    /* Taking a GPU's handle wakes it, so the neighbours' are only counted. */
    if (!WORKS(nvmlDeviceGetCount_v2, &report->nvml_count))
        report->nvml_count = 0;
    for (size_t i = 0; i < report->gpu_count; i++)
        ask_health(probe, &report->gpus[i]);
}

static int ask_driver(void *context)
{
    struct probe *probe = context;
    struct gg_driver_report *report = probe->report;
    /* A profiler, or the watch, is meant for the user's program. */
    unsetenv("CUDA_INJECTION64_PATH");
    doing(probe, "looking for the driver");
    gg_read_surroundings(report);
    if (!load_cuda(probe)) {
        report->end = GG_PROBE_NO_LIBRARY;
        return 0;
    }
    ask_cuda(probe);
    report->reached_nvml = report->gpu_count > 0;
    ask_nvml(probe);
    report->end = GG_PROBE_DONE;
    return 0;
}

/* Any other signal comes from outside: from scancel, or from the kernel for lack of memory. */
static bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP;
}

static void record_early_end(struct gg_child_result result, struct gg_driver_report *report)
{
    if (result.end == GG_CHILD_TIMED_OUT) {
        report->end = GG_PROBE_HUNG;
    } else if (result.end == GG_CHILD_EXITED) {
        report->end = GG_PROBE_CRASHED;
    } else if (result.end == GG_CHILD_CRASHED && is_crash(result.status)) {
        report->end = GG_PROBE_CRASHED;
        report->signal = result.status;
    } else if (result.end == GG_CHILD_CRASHED) {
        gg_format(report->doing, sizeof report->doing, "a signal ended the probe (%s)",
                  strsignal(result.status));
    }
}

void gg_probe_driver(unsigned seconds, const char *job_mark, struct gg_driver_report *report)
{
    *report = (struct gg_driver_report){.timeout_seconds = seconds,
                                        .doing = "no process could be started"};
    struct probe probe = {.report = gg_shared_new(sizeof *report), .job_mark = job_mark};
    if (!probe.report)
        return;
    *probe.report = *report;
    struct gg_child_result result = gg_child_run(ask_driver, &probe, seconds * 1000);
    *report = *probe.report;
    gg_shared_free(probe.report, sizeof *report);
    gg_report_make_safe(report);
    if (report->end == GG_PROBE_NOT_RUN)
        record_early_end(result, report);
}
