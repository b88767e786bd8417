/*
 * Slurm has the last word on how tasks spread over nodes, so each amount here is the least that
 * the job's own words can come to per GPU: 0 where they leave it open.
 */
#include "rules.h"

#include <inttypes.h>

struct share {
    uint64_t amount;
    uint64_t gpus;
};

static uint64_t least_tasks(const struct gg_request *request)
{
    if (request->tasks)
        return request->tasks;
    return gg_times(gg_at_least_one(request->min_nodes), gg_at_least_one(request->tasks_per_node));
}

static struct share least_tasks_per_gpus(const struct gg_request *request)
{
    const struct gg_demand *demand = gg_request_sole_demand(request);
    if (!demand)
        return (struct share){request->demand_count ? 0 : request->tasks_per_gpu, 1};
    if (demand->scope == GG_PER_TASK)
        return (struct share){1, demand->count};
    if (demand->scope == GG_PER_JOB)
        return (struct share){least_tasks(request), demand->count};
    if (demand->scope == GG_PER_SOCKET)
        return (struct share){0, 1};
    if (!request->tasks)
        return (struct share){gg_at_least_one(request->tasks_per_node), demand->count};
    if (request->max_nodes && request->tasks > request->max_nodes)
        return (struct share){request->tasks, gg_times(demand->count, request->max_nodes)};
    return (struct share){1, demand->count};
}

static struct share least_cpus(const struct gg_request *request)
{
    if (request->cpus_per_gpu)
        return (struct share){request->cpus_per_gpu, 1};
    struct share share = least_tasks_per_gpus(request);
    share.amount =
        request->overcommit ? 0 : gg_times(share.amount, gg_at_least_one(request->cpus_per_task));
    return share;
}

static struct share least_megabytes(const struct gg_request *request)
{
    if (request->mb_per_gpu)
        return (struct share){request->mb_per_gpu, 1};
    if (request->mb_per_cpu) {
        struct share share = least_cpus(request);
        return (struct share){gg_times(share.amount, request->mb_per_cpu), share.gpus};
    }
    const struct gg_demand *demand = gg_request_sole_demand(request);
    if (!demand || demand->scope == GG_PER_SOCKET)
        return (struct share){0, 1};
    if (demand->scope == GG_PER_NODE)
        return (struct share){request->mb_per_node, demand->count};
    uint64_t tasks = demand->scope == GG_PER_TASK ? least_tasks(request) : 1;
    return (struct share){gg_times(request->mb_per_node, gg_at_least_one(request->min_nodes)),
                          gg_times(demand->count, tasks)};
}

/* The target with the most generous cap, since the job may run there; NULL if one has no cap. */
static const struct gg_partition *loosest(const struct gg_submission *submission,
                                          const struct gg_targets *targets, bool is_memory,
                                          uint64_t *allowed)
{
    const struct gg_settings *settings = submission->settings;
    const char *caps = is_memory ? settings->max_mem_per_gpu : settings->max_cpus_per_gpu;
    const struct gg_partition *found = NULL;
    *allowed = 0;
    for (size_t i = 0; caps && i < targets->count; i++) {
        const struct gg_partition *partition = targets->partitions[i];
        uint64_t cap = gg_cap_for(caps, is_memory, partition->name);
        /* Of a partition on an unknown cluster, only partitions= can say that it is ours. */
        if (!cap || gg_list_matches(settings->exempt_partitions, partition->name) ||
            (!submission->cluster && !gg_is_gpu_partition(partition, settings)))
            return NULL;
        if (cap > *allowed) {
            *allowed = cap;
            found = partition;
        }
    }
    return found;
}

struct size {
    char text[24];
};

static struct size size_of(uint64_t megabytes)
{
    struct size size;
    bool whole = megabytes % 1024 == 0;
    gg_format(size.text, sizeof size.text, "%" PRIu64 "%c", whole ? megabytes / 1024 : megabytes,
              whole ? 'G' : 'M');
    return size;
}

void gg_judge_caps(const struct gg_submission *submission, const struct gg_targets *targets,
                   struct gg_findings *findings)
{
    const struct gg_request *request = submission->request;
    uint64_t allowed;
    const struct gg_partition *partition = loosest(submission, targets, false, &allowed);
    struct share share = least_cpus(request);
    uint64_t asked = gg_divide_up(share.amount, share.gpus);
    if (partition && asked > allowed) {
        struct gg_finding *finding = gg_add_finding(
            findings, GG_TOO_MANY_CPUS_PER_GPU,
            "this job asks for %" PRIu64 " CPUs per GPU, and partition %s allows %" PRIu64, asked,
            gg_escaped(partition->name).text, allowed);
        gg_advise(finding,
                  "Ask for fewer CPUs, as with --cpus-per-gpu=%" PRIu64 "%s, or for more GPUs.",
                  allowed, request->cpus_per_task ? " in place of -c (--cpus-per-task)" : "");
    }

    partition = loosest(submission, targets, true, &allowed);
    share = least_megabytes(request);
    asked = gg_divide_up(share.amount, share.gpus);
    if (partition && asked > allowed) {
        struct gg_finding *finding = gg_add_finding(
            findings, GG_TOO_MUCH_MEMORY_PER_GPU,
            "this job asks for %s of memory per GPU, and partition %s allows %s",
            size_of(asked).text, gg_escaped(partition->name).text, size_of(allowed).text);
        gg_advise(finding, "Ask for less memory, as with --mem-per-gpu=%s%s, or for more GPUs.",
                  size_of(allowed).text,
                  request->mb_per_gpu   ? ""
                  : request->mb_per_cpu ? " in place of --mem-per-cpu"
                                        : " in place of --mem");
    }
}
