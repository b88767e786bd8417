/* Starting the meter as the job's user, and ending it. */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>
#include <sys/types.h>

/* All that the start needs from slurmstepd, whose own copies may change under another thread. */
struct gg_meter_user {
    uid_t uid;
    gid_t gid;
    size_t group_count;
    gid_t *groups;
    char *environment[5]; /* a few of slurmstepd's own variables, and none of the job's */
};
bool gg_meter_user_read(spank_t spank, struct gg_meter_user *user);
void gg_meter_user_free(struct gg_meter_user *user);

struct gg_meter_process {
    pid_t pid;
    _Atomic int socket; /* -1 if there is no process */
};
/* The meter is killed when the calling thread ends. An earlier one's socket is closed. */
bool gg_meter_process_start(const struct gg_meter_user *user, int word_count, char **words,
                            struct gg_meter_process *meter);
/* Waits a moment for it to end and for the GPUs to be closed. Any thread may call this. */
void gg_meter_process_await(const struct gg_meter_process *meter);
/* Kills what is left of its process group, and does not wait. */
void gg_meter_process_end(struct gg_meter_process *meter);
