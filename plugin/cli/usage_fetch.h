/* The two ways to a job's record: the meter's socket on this node, and a step on all its nodes. */
#pragma once

#include "gpuguard/slurm/side_step.h"
#include "gpuguard/usage/record.h"

/* The meter's side. The socket is -1 if its name is taken. */
int gg_usage_listen(uint32_t job, const char *node);
void gg_usage_serve(int listener, const struct gg_usage_record *record);
/* False if no meter of this user answers for that job. */
bool gg_usage_ask_meter(uint32_t job, const char *node, struct gg_usage_record *record);

#define GG_USAGE_NODE_SUBCOMMAND "usage-record"
/* The output has each node's record for gg_usage_record_decode, under the node's number. */
struct gg_side_step_result gg_usage_ask_nodes(const struct gg_job_state *job, unsigned node_count);
/* The name of a node that answered, with or without a record. Empty if it did not. */
struct gg_label gg_usage_node_name(const char *output, unsigned node);
