/* GPU requests that no state of the queue could satisfy. They get a note; Slurm refuses them. */
#include "rules.h"

#include <string.h>

uint64_t gg_least_gpus_per_node(const struct gg_demand *demand)
{
    return demand->scope == GG_PER_JOB ? 1 : demand->count;
}

static bool falls_short(struct gg_objection *objection, enum gg_reason reason, uint64_t asked,
                        uint64_t limit)
{
    objection->reason = reason;
    objection->asked = asked;
    objection->limit = limit;
    return asked > limit;
}

/* Of two requests for the same GPUs, Slurm may keep only one. */
static bool may_be_replaced(const struct gg_request *request, const struct gg_demand *demand)
{
    for (const struct gg_demand *other = request->demands;
         other < request->demands + request->demand_count; other++)
        if (other != demand &&
            (!other->type[0] || !demand->type[0] || strcmp(other->type, demand->type) == 0))
            return true;
    return request->demands_cut;
}

/* Takes the target and the demand from `objection`, and fills in the rest if it returns true. */
static bool cannot_supply(const struct gg_request *request, struct gg_objection *objection)
{
    const struct gg_partition *partition = &objection->target->partition;
    const struct gg_demand *demand = objection->demand;
    if (demand->is_share || !demand->count || (partition->flags & GG_PARTITION_UNSEEN) ||
        !partition->nodes)
        return false;
    if (falls_short(objection, GG_NO_GPUS_THERE, 1, partition->group_count))
        return true;
    if (may_be_replaced(request, demand))
        return false;

    uint64_t per_node = gg_least_gpus_per_node(demand);
    uint64_t most = gg_partition_most_per_node(partition, demand->type);
    if (falls_short(objection, most ? GG_NODES_TOO_SMALL : GG_NO_SUCH_TYPE, per_node, most))
        return true;

    /* With too few nodes of any kind, the GPUs are not what is wrong. */
    uint64_t nodes = gg_at_least_one(request->min_nodes);
    if (nodes <= partition->nodes &&
        falls_short(objection, GG_TOO_FEW_NODES, nodes,
                    gg_partition_nodes_with(partition, demand->type, per_node)))
        return true;

    uint64_t total = gg_times(demand->count, demand->scope == GG_PER_TASK ? request->tasks : 1);
    uint64_t most_nodes = request->max_nodes ? request->max_nodes : UINT64_MAX;
    return falls_short(objection, GG_TOO_FEW_IN_ALL, total,
                       gg_partition_total(partition, demand->type, most_nodes));
}

static struct gg_objection judge_target(const struct gg_request *request,
                                        const struct gg_target *target)
{
    for (size_t i = 0; i < request->demand_count; i++) {
        struct gg_objection objection = {
            .severity = GG_NOTE, .target = target, .demand = &request->demands[i]};
        if (cannot_supply(request, &objection))
            return objection;
    }
    return (struct gg_objection){0};
}

struct gg_objection gg_judge_supply(const struct gg_submission *submission)
{
    const struct gg_targets *targets = &submission->targets;
    struct gg_objection nearest = {0};
    /* Sites commonly route GPU jobs that name no partition in their job_submit plugin. */
    if (targets->incomplete || (submission->site_may_reroute && targets->origin == GG_BY_DEFAULT))
        return nearest;
    for (size_t i = 0; i < targets->count; i++) {
        struct gg_objection objection = judge_target(submission->request, &targets->items[i]);
        /* One partition that can run the job is enough. */
        if (!objection.target)
            return objection;
        if (!nearest.target || objection.reason > nearest.reason)
            nearest = objection;
    }
    return nearest;
}
