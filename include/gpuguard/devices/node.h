/* What the node shows of its GPUs without waking one: device files are never opened. */
#pragma once

#include "gpuguard/base/findings.h"

#include <stdint.h>

enum gg_vendor { GG_VENDOR_UNKNOWN, GG_VENDOR_NVIDIA, GG_VENDOR_AMD, GG_VENDOR_OTHER };

struct gg_device_files {
    enum gg_vendor vendor;
    unsigned present;
    unsigned reachable;     /* access() obeys the device cgroup */
    uint64_t reachable_set; /* equal for tasks that reach the same files */
    const char *blocked;    /* a control file that exists and is out of reach, or NULL */
    bool has_uvm;
};

/* `dev` is /dev. */
struct gg_device_files gg_device_files_read(const char *dev);
/* How many GPUs a runtime would find, or -1 if the files do not tell. */
int gg_device_files_count(const struct gg_device_files *files);

/* Slurm's name for this node, or else its host name. */
struct gg_label gg_node_name(char *const *environment);
/* Adds whose fault each finding is and, for the node's, the way round it. */
void gg_assign_blame(struct gg_findings *findings, char *const *environment);
/* Sends the node's faults to syslog, or with `all` every warning and error. */
void gg_log_task_findings(const struct gg_findings *findings, char *const *environment, bool all);
