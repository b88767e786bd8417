/* A step's port variables. Pure. */
#pragma once

#include "gpuguard/base/environment.h"
#include "gpuguard/base/findings.h"
#include "gpuguard/ports/pool.h"

/* Set on the first node of a step whose rendezvous port is not one of the job's own. */
#define GG_ENV_UNLEASED "SLURM_GPUGUARD_RENDEZVOUS_UNLEASED"

struct gg_port_step {
    const struct gg_settings *settings;
    char *const *environment;
    uint32_t job;
    bool is_batch;
    bool is_first_node;
    bool has_one_node;
    struct gg_range range; /* 0-0 without a lease */
    const char *why_none;
};

/* Returns true if the rendezvous port is not leased on the step's first node, which this is. */
bool gg_port_variables(const struct gg_port_step *step, struct gg_env_changes *changes);
void gg_report_unleased_rendezvous(struct gg_findings *findings);
