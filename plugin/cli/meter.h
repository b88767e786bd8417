/*
 * The meter: one process for each job and node, which slurmstepd starts as the job's user. It loads
 * no vendor code and reads nothing of the job's. Its child, the sampler, does both, and may hang.
 */
#pragma once

#include "gpuguard/slurm/running_job.h"
#include "gpuguard/submit/people.h"
#include "gpuguard/usage/record.h"
#include "gpuguard/usage/verdict.h"

#include <sys/types.h>

struct gg_meter_sampler {
    pid_t pid;  /* 0 once it is reaped */
    int socket; /* -1 once it is given up */
    unsigned starts;
    enum gg_obstacle obstacle; /* why there is none */
    int64_t next_start_ms;
    int64_t asked_at_ms; /* -1 unless an answer is awaited */
};

/* What a batch script's node can tell of the job's other nodes. */
struct gg_step_search {
    bool is_given_up;
    unsigned questions;
    unsigned misses; /* in a row, of a step for an srun that was seen */
    unsigned steps_seen;
    uint64_t srun_key;
    uint64_t checked_at_ms; /* the watched time at the last question that no srun caused */
    struct gg_stepless_nodes nodes;
};

struct gg_meter {
    struct gg_meter_orders orders;
    const char *node;
    const struct gg_settings *settings;
    struct gg_running_job job;
    struct gg_job_wishes wishes;
    bool knows_exemption;
    enum gg_exemption exemption;
    bool site_stopped_enforcing;
    int64_t awake_ms; /* a clock that stands still while this process is stopped */
    struct gg_meter_sampler sampler;
    struct gg_step_search search;
    struct gg_usage_record record;
};

/* Each returns true if it has filled `sample`, which says so if the sampler gave no answer. */
bool gg_sampler_ask(struct gg_meter *meter, struct gg_sample *sample);
bool gg_sampler_receive(struct gg_meter *meter, struct gg_sample *sample);
/* The next question starts a new one, which looks for the GPUs again. */
void gg_sampler_restart(struct gg_meter *meter);

/* The site's policy, less what may not be done to this job. */
struct gg_policy gg_meter_policy(const struct gg_meter *meter);
struct gg_idle_rules gg_meter_rules(const struct gg_meter *meter);
/* Finds out, once, whether the job is exempt. It may ask the name service and the controller. */
void gg_meter_find_exemption(struct gg_meter *meter);
/* Reads the site's settings anew, so that an administrator can call off the ending of jobs. */
bool gg_site_still_enforces(struct gg_meter *meter);

void gg_meter_search_steps(struct gg_meter *meter, const struct gg_job_activity *activity);
/* Warns the user, or ends the job, if that is due. */
void gg_meter_act(struct gg_meter *meter);
/* Brings the record up to date, and sends it to slurmstepd. */
void gg_meter_publish(struct gg_meter *meter);
