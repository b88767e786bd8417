/* What sbatch, salloc or srun has parsed. Valid in init_post_opt, for the present component. */
#pragma once

#include "gpuguard/submit/judge.h"

enum gg_client_kind { GG_SBATCH, GG_SALLOC, GG_SRUN };

struct gg_client {
    enum gg_client_kind kind;
    bool is_step; /* srun inside an allocation, which submits nothing */
    bool is_quiet;
    struct gg_request request;
    struct gg_invocation invocation;
    size_t owned_count;
    char *owned[8];
};

/* False if the host keeps its options to itself. Either way, end with gg_client_close. */
bool gg_client_open(struct gg_client *client, bool is_srun, unsigned component);
/* Adds enough to tell whether there is anything to say. Any later setenv() invalidates it. */
void gg_client_glance_at_invocation(struct gg_client *client);
/* Adds the rest of how the job was typed. It costs more than all else, and only words messages. */
void gg_client_read_invocation(struct gg_client *client);
void gg_client_close(struct gg_client *client);

/* The exit status of the client's own refusals. */
int gg_client_error_status(void);
/* Tells this cluster and configuration from any other. */
uint64_t gg_client_cluster_key(void);
bool gg_client_site_may_reroute(void);
