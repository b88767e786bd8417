/*
 * The file usage-JOBID in the state folder, through which a job's steps on one node share one
 * record. Only slurmstepd opens it. Its locks say who is there, and vanish with their holders.
 */
#pragma once

#include "gpuguard/base/event.h"
#include "gpuguard/usage/record.h"

enum gg_job_role {
    GG_ROLE_STEP,   /* every step that has the file open */
    GG_ROLE_WORK,   /* one that has added its wishes, which a step of `gpuguard usage` never does */
    GG_ROLE_SCRIPT, /* a step with output that lasts as long as the job */
    GG_ROLE_EXTERN, /* Slurm's own step, which ends last */
    GG_ROLE_METER,  /* the one step whose meter runs */
    GG_ROLE_COUNT
};

/* What root has done so far. */
struct gg_job_accounts {
    uint64_t run;
    struct gg_usage_totals logged;
    uint32_t lines;
    uint32_t has_told; /* the summary is printed */
};

struct gg_job_head {
    char mark[24];
    struct gg_job_accounts accounts;
    struct gg_job_wishes wishes;
    uint64_t uid;
};

/* Opens it in the role of a step. -1 on failure. */
int gg_job_file_open(int folder, uint32_t job, bool create);
/* Removes it, if no other step has it open or `is_over`. */
void gg_job_file_remove(int folder, uint32_t job, int file, bool is_over);

/* None of these waits for another step. Only the meter's role excludes others. */
bool gg_job_file_take_role(int file, enum gg_job_role role);
void gg_job_file_drop_role(int file, enum gg_job_role role);
bool gg_job_file_has_other(int file, enum gg_job_role role);

/* Zeroed for a new file. False for a file of another format. */
bool gg_job_file_read_head(int file, struct gg_job_head *head);
/* Calls `change` while no other step may, and keeps the result if it returns true. */
bool gg_job_file_change_head(int file, bool (*change)(struct gg_job_head *, void *), void *context);

bool gg_job_file_read_record(int file, struct gg_usage_record *record);
void gg_job_file_write_record(int file, const struct gg_usage_record *record);

/* Logs the GPU time that is not logged yet, unless it is little and the job may go on. */
void gg_job_file_log(int file, uint32_t job, bool is_over);
/* Logs and removes the files that no step has used for `seconds`. */
void gg_job_files_sweep(int folder, unsigned seconds);
