/*
 * What is stored of a job on one node, and what passes between slurmstepd, the meter and
 * `gpuguard usage`. These structs are format version 1, as bytes: a later one needs new structs.
 */
#pragma once

#include "gpuguard/base/text.h"
#include "gpuguard/usage/history.h"

#define GG_USAGE_FORMAT 1

/* What the job's steps on this node have made known. */
struct gg_job_wishes {
    uint32_t quiet_seconds; /* the longest --gpu-idle */
    uint8_t has_step;       /* without one, the job's --gpu-idle is unknown */
    uint8_t sees_end;       /* a step with output lasts as long as the job */
    uint8_t has_script;
    uint8_t has_wide_step; /* one of several nodes */
    uint64_t list_indexes;
    char list[2560]; /* the device list of the widest step */
};

/* The meter writes it as the job's user, so root only prints and logs what it says. */
struct gg_usage_record {
    uint32_t format;
    uint32_t job;
    uint64_t run;           /* the job's start, which tells a requeued job's runs apart */
    uint64_t written_at_ms; /* on the node's gg_now_ms clock */
    struct gg_usage_totals totals;
    uint32_t interval_ms;
    uint32_t idle_after_seconds;
    uint32_t quiet_seconds;
    uint32_t node_rank;
    uint32_t node_count;
    uint8_t is_ended; /* by the site's limit */
    uint8_t is_suspended;
    uint8_t is_current; /* set by whoever fetches it: the meter still runs */
    uint8_t unused;
    char mode[8];
    char cause[24];
    char node[64];
    char user[64];
    char partition[64];
    char account[64];
    char summary[2304];        /* to print at the end; empty if there is no waste */
    struct gg_history history; /* only its GPUs that exist are sent */
};

size_t gg_usage_record_size(const struct gg_usage_record *record);
/* Takes `size` bytes that anyone may have written. False if they are no record. */
bool gg_usage_record_make_safe(struct gg_usage_record *record, size_t size);

/* As text, in short lines that each start with `key`, since srun mixes its tasks' long lines. */
void gg_usage_record_encode(const struct gg_usage_record *record, unsigned key,
                            struct gg_text *text);
/* Reads the lines with that key, among others. */
bool gg_usage_record_decode(const char *text, unsigned key, struct gg_usage_record *record);

/* A step of `gpuguard usage` finds its node's record here, under the key 0. */
#define GG_USAGE_RECORD_VARIABLE "SLURM_GPUGUARD_USAGE"

/* The first message from slurmstepd to the meter, before the wishes and any earlier record. */
struct gg_meter_orders {
    uint32_t format;
    uint32_t job;
    uint32_t administrator; /* who may own the settings file */
    uint32_t waited_ms;     /* since the step started, or since the last meter ended */
    uint64_t step_indexes;
};
#define GG_METER_SUBCOMMAND "meter"
/* The meter's socket to slurmstepd. */
#define GG_METER_FD 3
/* A meter sends this before it exits for good, as when the job holds no GPU. */
#define GG_METER_DONE "."
