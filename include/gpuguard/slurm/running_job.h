/* What the meter asks the controller about its own job, and asks it to do. Each has a deadline. */
#pragma once

#include "gpuguard/devices/grant.h"

struct gg_running_job {
    bool is_running; /* and neither suspended nor ending */
    bool is_batch;
    bool is_heterogeneous;
    bool asked_for_gpus; /* and did not only get them with whole nodes */
    bool has_extra_gpus; /* more on this node than it asked for, which came with the node */
    uint64_t start;
    uint64_t run_seconds; /* without the time that it was suspended */
    unsigned node_count;
    unsigned node_rank;
    struct gg_job_gpus gpus; /* on this node */
    char name[32];           /* as squeue shows it, such as 12_3 */
    char gpu_type[64];       /* the one that it asked for; this and the rest may be empty */
    char partition[256];
    char account[256];
    char qos[256];
    char reservation[256];
};
/* False if the controller is silent, or the job does not have that node. */
bool gg_controller_running_job(uint32_t job, const char *node, struct gg_running_job *running);
struct gg_requested_gpus {
    struct gg_span type; /* the first, or empty */
    uint64_t count;
};
/* Reads a request such as gres/gpu:a100:2. Pure. */
struct gg_requested_gpus gg_requested_gpus_parse(const char *tres);

/* Prints `text` in the job's output, or on the terminal of its srun or salloc, unless that
 * has --quiet. */
bool gg_controller_notify(uint32_t job, const char *text);
/* It goes by the name: one task of an array has the id that stands for them all. */
bool gg_controller_cancel(const struct gg_running_job *job);

/* The nodes of a job on which no step has been seen yet. */
struct gg_stepless_nodes {
    unsigned count;
    char names[1024]; /* as Slurm writes a list of hosts */
};
/*
 * Takes away the nodes of the steps that run now. An empty list starts as all nodes but `own`.
 * Returns how many steps run, or -1.
 */
int gg_controller_strike_step_nodes(uint32_t job, const char *own, struct gg_stepless_nodes *nodes);
