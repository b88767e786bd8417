/*
 * The little that gpuguard knows about a cluster, and its text form, which the look-up writes and
 * the cache keeps. One record a line, with tabs between fields:
 *
 *   gpuguard-cluster 1
 *   P name flags alternate nodes    a partition; flags are GG_PARTITION_* bits
 *   N nodes gpus                    its nodes that have these GPUs, as a100:4,v100:2 or :4
 *   R name partition                a reservation
 *   end
 */
#pragma once

#include "gpuguard/base/policy.h"

#define GG_CLUSTER_TEXT_MAX (4U << 20)

enum gg_partition_flags {
    GG_PARTITION_DEFAULT = 1,
    GG_PARTITION_WHOLE_NODES = 2, /* OverSubscribe=EXCLUSIVE */
    GG_PARTITION_LENDS_CPUS = 4,  /* MaxCPUsPerNode */
    GG_PARTITION_CLOSED = 8,      /* takes no jobs, or hands them to its alternate */
    GG_PARTITION_PRIVATE = 16,    /* hidden or restricted, so never suggested */
    GG_PARTITION_UNSEEN = 32,     /* the controller withholds some of its nodes */
};

struct gg_node_group {
    uint64_t nodes;
    const char *gpus;
};

struct gg_partition {
    const char *name;
    const char *alternate;
    unsigned flags;
    uint64_t nodes;
    size_t group_count;
    const struct gg_node_group *groups;
};

struct gg_reservation {
    const char *name;
    const char *partition;
};

struct gg_cluster {
    size_t partition_count;
    struct gg_partition *partitions;
    size_t reservation_count;
    struct gg_reservation *reservations;
    struct gg_node_group *groups;
    char *text;
};

#define GG_CLUSTER_HEADER "gpuguard-cluster 1\n"
#define GG_CLUSTER_FOOTER "end\n"

/* NULL unless all of `text` is well formed. */
struct gg_cluster *gg_cluster_parse(const char *text);
void gg_cluster_free(struct gg_cluster *cluster);

/* Turns a node's Gres string, such as gpu:a100:4(S:0-1),shard:8, into a100:4. */
void gg_node_gpus(const char *gres, struct gg_text *gpus);

const struct gg_partition *gg_cluster_partition(const struct gg_cluster *cluster,
                                                struct gg_span name);
const struct gg_partition *gg_cluster_default(const struct gg_cluster *cluster);
/* Where jobs sent to `partition` end up: itself, or its alternate while it is closed. */
const struct gg_partition *gg_cluster_destination(const struct gg_cluster *cluster,
                                                  const struct gg_partition *partition);

/* An empty `type` means any. */
uint64_t gg_group_gpus(const struct gg_node_group *group, const char *type);
uint64_t gg_partition_nodes_with(const struct gg_partition *partition, const char *type,
                                 uint64_t gpus);
uint64_t gg_partition_most_per_node(const struct gg_partition *partition, const char *type);
/* The GPUs of the `nodes` best-equipped nodes together. */
uint64_t gg_partition_total(const struct gg_partition *partition, const char *type, uint64_t nodes);
/* Empty if its GPUs have no type. */
struct gg_span gg_partition_first_type(const struct gg_partition *partition);
/* Each type once, with commas. End it with gg_text_free. */
struct gg_text gg_partition_types(const struct gg_partition *partition);

enum gg_partition_kind {
    GG_KIND_GPU_NODES, /* the two kinds of GPU partition */
    GG_KIND_LISTED,
    GG_KIND_NOT_LISTED,
    GG_KIND_NO_GPUS,
    GG_KIND_MIXED,
    GG_KIND_LENDS_CPUS,
    GG_KIND_UNSEEN,
};
/* `policy` is that of the partition. */
enum gg_partition_kind gg_partition_kind(const struct gg_partition *partition,
                                         const struct gg_policy *policy);
bool gg_is_gpu_partition(const struct gg_partition *partition, const struct gg_policy *policy);
/* A GPU partition that is not exempt. */
bool gg_is_judged_partition(const struct gg_partition *partition, const struct gg_policy *policy);
