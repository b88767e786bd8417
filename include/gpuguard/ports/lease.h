/* One range for each job on this node. Every call is safe to repeat, and to be killed in. */
#pragma once

#include "gpuguard/ports/lease_table.h"
#include "gpuguard/ports/pool.h"

struct gg_lessor {
    int folder;            /* the checked state folder */
    const char *state_dir; /* its path */
    struct gg_pool pool;
    /*
     * Called, with no lock held, only when the pool has run out. Sets `ended` for each job that is
     * known to be over; a job in doubt keeps its lease. May be NULL.
     */
    void (*find_ended)(const uint32_t *jobs, bool *ended, size_t count, void *context);
    void *context;
};

/* The job's range: the one it has, or else a free one. -1 with the reason in `why`. */
int gg_lease_acquire(const struct gg_lessor *lessor, uint32_t job, struct gg_range *range,
                     struct gg_text *why);
int gg_lease_release(int folder, uint32_t job, struct gg_text *why);

/*
 * Keeps a trace of the lease in the kernel for as long as the returned descriptor is open, from
 * which the table is rebuilt if someone deletes the state folder under running jobs.
 */
int gg_lease_witness(const char *state_dir, uint32_t job, struct gg_range range);
/* Fills `leases` with what is witnessed now, and returns how many. A job may come up twice. */
size_t gg_lease_witnesses(const char *state_dir, struct gg_lease *leases, size_t most);
