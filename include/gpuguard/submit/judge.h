/* request + partitions + settings -> findings. Pure: the caller has read the world. */
#pragma once

#include "gpuguard/submit/cluster.h"
#include "gpuguard/submit/request.h"
#include "gpuguard/submit/script.h"

/* How the job was typed. This only ever shapes a message. */
struct gg_invocation {
    const char *variable_prefix; /* SBATCH_, SALLOC_ or SLURM_ */
    char *const *environment;
    char flags[512];    /* the long names of this component's command-line options, with commas */
    char trailing[512]; /* the words after the script or program, which Slurm passes on to it */
    const char *gres;   /* as Slurm kept it, or NULL */
    struct gg_script script;
    unsigned component;
    bool heterogeneous;
};

struct gg_submission {
    const struct gg_settings *settings;
    const struct gg_request *request;
    const struct gg_invocation *invocation;
    const struct gg_cluster *cluster; /* NULL when it is unknown */
    bool site_may_reroute;            /* the controller runs a job_submit plugin */
};

/* The partitions that the job may run in. */
struct gg_targets {
    size_t count;
    const struct gg_partition *partitions[64];
    enum { GG_NAMED, GG_FROM_RESERVATION, GG_BY_DEFAULT } origin;
    bool incomplete; /* a name is unknown: the cluster's summary is old, or Slurm will object */
    /* Stand-ins for named partitions while the cluster is unknown. */
    struct gg_partition unknown[64];
    char names[1024];
};
void gg_targets_find(const struct gg_submission *submission, struct gg_targets *targets);

/* Findings about the request. Errors are grounds for refusal; exempt users are the caller's job. */
void gg_judge(const struct gg_submission *submission, const struct gg_targets *targets,
              struct gg_findings *findings);
/* Warnings about the script's body. */
void gg_judge_script(const struct gg_submission *submission, const struct gg_targets *targets,
                     struct gg_findings *findings);

/* True if the account, QOS or reservation that the job names is exempt. */
bool gg_request_is_exempt(const struct gg_request *request, const struct gg_settings *settings);
