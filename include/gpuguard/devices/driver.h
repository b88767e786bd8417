/* The full check. Only the gpuguard command links this: it loads vendor code and hwloc. */
#pragma once

#include "gpuguard/devices/grant.h"

enum gg_compute_mode { GG_COMPUTE_SHARED, GG_COMPUTE_EXCLUSIVE, GG_COMPUTE_PROHIBITED };

struct gg_gpu {
    char model[96];
    char uuid[48];
    char bus_id[32];
    uint64_t memory_bytes;
    int host_index; /* as nvidia-smi counts, or -1 */
    int numa_node;  /* or -1 */
    enum gg_compute_mode compute_mode;
    uint64_t ecc_errors;
    unsigned foreign_pid; /* 0 if no process is known to come from outside the job */
};

enum gg_probe_end {
    GG_PROBE_NOT_RUN,
    GG_PROBE_DONE,
    GG_PROBE_NO_LIBRARY,
    GG_PROBE_HUNG,
    GG_PROBE_CRASHED,
};

/* Strings are empty, and numbers 0, where the driver did not say. */
struct gg_driver_report {
    enum gg_probe_end end;
    char doing[32]; /* the call that hung or crashed */
    int signal;
    unsigned timeout_seconds;
    char library[512]; /* libcuda's real path, or why it did not load */
    char driver_version[80];
    char kernel_version[32];
    int cuda_version; /* 12040 for 12.4 */
    int cuda_error;
    struct gg_inventory inventory; /* from NVML */
    size_t gpu_count;
    struct gg_gpu gpus[GG_MAX_GPUS];
    bool cpus_are_far;
    char stubs_folder[256];
};

/* Asks libcuda and NVML in a child process, which has `seconds` to answer. */
void gg_probe_driver(unsigned seconds, struct gg_driver_report *report);
/* Adds NUMA nodes and `cpus_are_far`, unless hwloc is slow or does not know. */
void gg_probe_topology(struct gg_driver_report *report);
/* False for this job's own processes, for MPS, and wherever it cannot be told. */
bool gg_is_foreign_process(unsigned pid);

/* Pure: everything that the device files, the list and the report show. */
void gg_diagnose(char *const *environment, const struct gg_device_files *files,
                 const struct gg_driver_report *report, struct gg_findings *findings);
