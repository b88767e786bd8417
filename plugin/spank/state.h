/* What the hooks that run as root share. */
#pragma once

#include "gpuguard/base/event.h"
#include "gpuguard/base/settings.h"

/* To slurmd's log and to syslog. */
void gg_log_node_problem(enum gg_event_kind kind, uint32_t job, const char *why);

/* What slurmstepd found out as root, which its tasks inherit. */
struct gg_step {
    uint32_t job;
    uint32_t id;
    bool job_gpus_known;
    char job_gpus[256];
    struct gg_range range;
    char why_no_ports[256];
    struct gg_board *board;
};
const struct gg_step *gg_this_step(void);
