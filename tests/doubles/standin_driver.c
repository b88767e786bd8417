/*
 * Stands in for libcuda and NVML in the tests and the demo. It has four A100s, or two V100s on
 * gpu2.
 *
 *   STANDIN_ERROR    what cuInit returns            STANDIN_ECC     uncorrected errors of GPU 0
 *   STANDIN_FAULT    hang, crash, exit, nvml-hang   STANDIN_MODE    NVML's compute mode
 *   STANDIN_PID      a process on GPU 0             STANDIN_ON      the one node that is faulty
 *   STANDIN_MINORS   device minors, in bus order    STANDIN_CALLS   a file that counts cuInit calls
 *   STANDIN_GPUS     how many GPUs
 */
#include "../../plugin/devices/nvidia_api.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a function
#define DECLARE(symbol, parameters) int symbol parameters;
GG_CUDA_CALLS(DECLARE)
GG_NVML_CALLS(DECLARE)

static int visible[16];
static int visible_count;
static int handles[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static int is(const char *variable, const char *value)
{
    const char *present = getenv(variable);
    return present && strcmp(present, value) == 0;
}

static const char *knob(const char *name)
{
    const char *node = getenv("STANDIN_ON");
    return getenv(name) && (!node || is("SLURMD_NODENAME", node)) ? getenv(name) : "";
}

static int number(const char *name)
{
    return (int)strtol(knob(name), NULL, 10);
}

static int is_mig(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    return list && strncmp(list, "MIG-", 4) == 0;
}

/* The GPUs whose device files may be opened, or all if there are no files. */
static int find_reachable(int *gpus)
{
    int total = is("SLURMD_NODENAME", "gpu2") ? 2 : 4;
    int count = 0;
    total = number("STANDIN_GPUS") ? number("STANDIN_GPUS") : total;
    for (int gpu = 0; gpu < total; gpu++) {
        char path[32];
        const char *minors = knob("STANDIN_MINORS");
        (void)snprintf(path, sizeof path, "/dev/nvidia%c", minors[0] ? minors[gpu] : '0' + gpu);
        if (access("/dev/nvidiactl", F_OK) != 0 || access(path, R_OK | W_OK) == 0)
            gpus[count++] = gpu;
    }
    return count;
}

static void hang(void)
{
    /* The child checks that a driver's helpers are cleaned up too. */
    (void)signal(SIGTERM, SIG_IGN);
    (void)!fork();
    for (;;)
        pause();
}

static void misbehave(void)
{
    FILE *calls = knob("STANDIN_CALLS")[0] ? fopen(knob("STANDIN_CALLS"), "a") : NULL;
    if (calls) {
        (void)fputs("cuInit\n", calls);
        (void)fclose(calls);
    }
    if (strcmp(knob("STANDIN_FAULT"), "hang") == 0)
        hang();
    if (strcmp(knob("STANDIN_FAULT"), "crash") == 0)
        (void)raise(SIGSEGV);
    if (strcmp(knob("STANDIN_FAULT"), "exit") == 0)
        _exit(0);
}

int cuInit(unsigned flags)
{
    (void)flags;
    const char *injection = getenv("CUDA_INJECTION64_PATH");
    void *library = injection ? dlopen(injection, RTLD_NOW) : NULL;
    if (library)
        ((int (*)(void))dlsym(library, "InitializeInjection"))();
    misbehave();
    if (number("STANDIN_ERROR"))
        return number("STANDIN_ERROR");

    int reachable[16];
    int count = find_reachable(reachable);
    const char *list = is_mig() ? "0" : getenv("CUDA_VISIBLE_DEVICES");
    for (visible_count = 0; !list && visible_count < count; visible_count++)
        visible[visible_count] = reachable[visible_count];
    for (char *end; list && visible_count < count;
         list = strchr(end, ',') ? strchr(end, ',') + 1 : NULL) {
        long id = strtol(list, &end, 10);
        if (end == list || id < 0 || id >= count)
            break;
        visible[visible_count++] = reachable[id];
    }
    return visible_count ? 0 : GG_CUDA_NO_DEVICE;
}

int cuDriverGetVersion(int *version)
{
    *version = 12040;
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = visible_count;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = visible[ordinal];
    return 0;
}

int cuDeviceGetName(char *name, int size, int device)
{
    (void)device;
    return snprintf(name, (size_t)size, "Stand-in %s",
                    is("SLURMD_NODENAME", "gpu2") ? "V100" : "A100") < 0;
}

int cuDeviceGetUuid(struct gg_cuda_uuid *uuid, int device)
{
    memset(uuid, 0xa0 + device, sizeof *uuid);
    return 0;
}

int cuDeviceGetUuid_v2(struct gg_cuda_uuid *uuid, int device)
{
    return cuDeviceGetUuid(uuid, is_mig() ? 0x10 : device);
}

int cuDeviceGetPCIBusId(char *id, int size, int device)
{
    return snprintf(id, (size_t)size, "0000:%02X:00.0", 0xa0 + device) < 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    (void)device;
    *bytes = (size_t)(is("SLURMD_NODENAME", "gpu2") ? 16 : 40) << 30;
    return 0;
}

int nvmlInit_v2(void)
{
    if (strcmp(knob("STANDIN_FAULT"), "nvml-hang") == 0)
        hang();
    return number("STANDIN_ERROR") == GG_CUDA_DRIVER_MISMATCH ? 18 : 0;
}

int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    return snprintf(version, size, "550.90") < 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    int reachable[16];
    *count = (unsigned)find_reachable(reachable);
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device)
{
    int reachable[16];
    if ((int)index >= find_reachable(reachable))
        return 2;
    *device = &handles[reachable[index]];
    return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, void **device)
{
    *device = &handles[strtol(id + strlen("0000:"), NULL, 16) & 15];
    return 0;
}

int nvmlDeviceGetUUID(void *device, char *uuid, unsigned size)
{
    unsigned pair = (0xa0U + (unsigned)*(int *)device) * 0x101U;
    return snprintf(uuid, size, "GPU-%x%x-%x-%x-%x-%x%x%x", pair, pair, pair, pair, pair, pair,
                    pair, pair) < 0;
}

int nvmlDeviceGetIndex(void *device, unsigned *index)
{
    *index = (unsigned)*(int *)device;
    return 0;
}

int nvmlDeviceGetComputeMode(void *device, int *mode)
{
    (void)device;
    *mode = number("STANDIN_MODE");
    return 0;
}

int nvmlDeviceGetTotalEccErrors(void *device, int type, int counter, unsigned long long *count)
{
    int asked_rightly = type == GG_NVML_UNCORRECTED && counter == GG_NVML_VOLATILE;
    *count = *(int *)device == 0 && asked_rightly ? (unsigned long long)number("STANDIN_ECC") : 0;
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count,
                                            struct gg_nvml_process *list)
{
    list[0].pid = (unsigned)number("STANDIN_PID");
    *count = *(int *)device == 0 && list[0].pid;
    return 0;
}
