/* Notes on GPU requests that no state of the queue could satisfy. The verdict stays Slurm's. */
#include "rules.h"

#include <inttypes.h>
#include <string.h>

enum obstacle { NONE, NO_GPUS, UNKNOWN_TYPE, NODE_TOO_SMALL, TOO_FEW_NODES, TOO_FEW_IN_ALL };

struct trial {
    const struct gg_submission *submission;
    const struct gg_partition *partition;
    const struct gg_demand *demand;
    uint64_t nodes;    /* the fewest that the job can have */
    uint64_t per_node; /* the fewest GPUs that each must supply */
    uint64_t total;    /* the fewest GPUs in all */
    uint64_t supply;   /* the most that its nodes can have together */
};

static enum obstacle try_demand(struct trial *trial)
{
    const struct gg_request *request = trial->submission->request;
    const struct gg_partition *partition = trial->partition;
    const struct gg_demand *demand = trial->demand;
    if (demand->is_share || !demand->count || (partition->flags & GG_PARTITION_UNSEEN) ||
        !partition->nodes)
        return NONE;
    if (!partition->group_count)
        return NO_GPUS;
    uint64_t most = gg_partition_most_per_node(partition, demand->type);
    if (!most)
        return UNKNOWN_TYPE;

    trial->nodes = gg_at_least_one(request->min_nodes);
    trial->per_node = demand->scope == GG_PER_JOB ? 1 : demand->count;
    trial->total = gg_times(demand->count, demand->scope == GG_PER_TASK ? request->tasks : 1);
    trial->supply = gg_partition_total(partition, demand->type,
                                       request->max_nodes ? request->max_nodes : UINT64_MAX);
    if (trial->per_node > most)
        return NODE_TOO_SMALL;
    /* With too few nodes of any kind, the GPUs are not what is wrong. */
    if (trial->nodes <= partition->nodes &&
        trial->nodes > gg_partition_nodes_with(partition, demand->type, trial->per_node))
        return TOO_FEW_NODES;
    return trial->total > trial->supply ? TOO_FEW_IN_ALL : NONE;
}

/* Of two requests for the same GPUs, Slurm may keep only one. */
static bool has_rival(const struct gg_request *request, const struct gg_demand *demand)
{
    for (const struct gg_demand *other = request->demands;
         other < request->demands + request->demand_count; other++)
        if (other != demand &&
            (!other->type[0] || !demand->type[0] || strcmp(other->type, demand->type) == 0))
            return true;
    return false;
}

static enum obstacle try_partition(struct trial *trial)
{
    const struct gg_request *request = trial->submission->request;
    for (size_t i = 0; i < request->demand_count; i++) {
        trial->demand = &request->demands[i];
        enum obstacle obstacle = try_demand(trial);
        if (obstacle == NO_GPUS || (obstacle != NONE && !has_rival(request, trial->demand)))
            return obstacle;
    }
    return NONE;
}

/* The demand's type followed by `after`, or nothing for any type. */
static struct gg_names typed(const struct trial *trial, const char *after)
{
    struct gg_names words;
    const char *type = trial->demand->type;
    gg_format(words.text, sizeof words.text, "%s%s", gg_escaped(type).text, type[0] ? after : "");
    return words;
}

static void advise_inventory(const struct trial *trial, struct gg_finding *finding)
{
    char buffer[400];
    struct gg_text text = GG_TEXT(buffer);
    for (size_t i = 0; i < trial->partition->group_count; i++) {
        const struct gg_node_group *group = &trial->partition->groups[i];
        gg_text_add(&text, "%s%" PRIu64 " node%s with gpu%s%s", i ? "; " : "", group->nodes,
                    group->nodes == 1 ? "" : "s", group->gpus[0] == ':' ? "" : ":",
                    gg_escaped(group->gpus).text);
    }
    gg_advise(finding, "It has %s.", buffer);
}

static void advise_partitions(const struct trial *trial, struct gg_finding *finding)
{
    struct gg_names others = gg_partitions_for(trial->submission, trial->demand->type);
    if (others.text[0])
        gg_advise(finding, "For %sGPUs, use partition %s.", typed(trial, " ").text, others.text);
}

static struct gg_finding *note_unknown_type(const struct trial *trial, struct gg_findings *findings)
{
    struct gg_finding *finding = gg_add_finding(
        findings, GG_UNKNOWN_GPU_TYPE, "partition %s has no GPU of type %s",
        gg_escaped(trial->partition->name).text, gg_escaped(trial->demand->type).text);
    char buffer[1024];
    struct gg_text types = GG_TEXT(buffer);
    gg_partition_types(trial->partition, &types);
    struct gg_span nearest = gg_nearest(gg_span(trial->demand->type), buffer);
    if (gg_span_is_any_case(nearest, trial->demand->type))
        gg_advise(finding, "Types are case-sensitive: write %s.", GG_ESCAPED_SPAN(nearest));
    if (strchr(trial->demand->type, '$'))
        gg_advise(finding,
                  "Slurm expands no variables in #SBATCH lines: give it on the command line.");
    if (types.length)
        gg_advise(finding, "Its types are: %s.", gg_types_on_offer(trial->partition).text);
    else
        gg_advise(finding, "Its GPUs have no type: leave it out.");
    advise_partitions(trial, finding);
    return finding;
}

static struct gg_finding *note_small_nodes(const struct trial *trial, struct gg_findings *findings)
{
    const struct gg_demand *demand = trial->demand;
    uint64_t most = gg_partition_most_per_node(trial->partition, demand->type);
    struct gg_finding *finding = gg_add_finding(
        findings, GG_TOO_MANY_GPUS,
        "this job needs %" PRIu64
        " %sGPUs on one node, and no node of partition %s has over %" PRIu64,
        trial->per_node, typed(trial, " ").text, gg_escaped(trial->partition->name).text, most);
    advise_inventory(trial, finding);
    if (demand->count <= gg_partition_total(trial->partition, demand->type, UINT64_MAX))
        gg_advise(finding,
                  "Ask for at most %" PRIu64 ", or for --gpus=%s%" PRIu64 " over several nodes.",
                  most, typed(trial, ":").text, demand->count);
    else
        gg_advise(finding, "Ask for at most %" PRIu64 ".", most);
    return finding;
}

static struct gg_finding *note_few_nodes(const struct trial *trial, struct gg_findings *findings)
{
    const struct gg_partition *partition = trial->partition;
    uint64_t able = gg_partition_nodes_with(partition, trial->demand->type, trial->per_node);
    struct gg_finding *finding =
        gg_add_finding(findings, GG_TOO_FEW_GPU_NODES,
                       "this job needs %" PRIu64 " nodes with %" PRIu64
                       " %sGPU%s each, and partition %s has %" PRIu64,
                       trial->nodes, trial->per_node, typed(trial, " ").text,
                       trial->per_node == 1 ? "" : "s", gg_escaped(partition->name).text, able);
    advise_inventory(trial, finding);
    if (trial->demand->scope != GG_PER_NODE) {
        gg_advise(finding, "Each node must supply GPUs: ask for -N %" PRIu64 ".", able);
        return finding;
    }
    char buffer[400];
    struct gg_text works = GG_TEXT(buffer);
    gg_text_add(&works, "-N %" PRIu64 " --gres=gpu:%s%" PRIu64, able, typed(trial, ":").text,
                trial->per_node);
    if (gg_partition_nodes_with(partition, "", trial->per_node) >= trial->nodes)
        gg_text_add(&works, ", or -N %" PRIu64 " --gres=gpu:%" PRIu64, trial->nodes,
                    trial->per_node);
    gg_advise(finding, "--gres counts per node, not per job. This would work: %s.", buffer);
    return finding;
}

static struct gg_finding *note_few_in_all(const struct trial *trial, struct gg_findings *findings)
{
    uint64_t in_all = gg_partition_total(trial->partition, trial->demand->type, UINT64_MAX);
    struct gg_finding *finding = gg_add_finding(
        findings, GG_TOO_MANY_GPUS,
        "this job needs %" PRIu64 " %sGPUs, and partition %s has %" PRIu64 "%s", trial->total,
        typed(trial, " ").text, gg_escaped(trial->partition->name).text, trial->supply,
        trial->supply < in_all ? " on as many nodes as the job allows" : "");
    advise_inventory(trial, finding);
    gg_advise(finding, "Ask for at most %" PRIu64 "%s.", trial->supply,
              trial->total <= in_all ? ", or for more nodes" : "");
    return finding;
}

void gg_note_impossible(const struct gg_submission *submission, const struct gg_targets *targets,
                        struct gg_findings *findings)
{
    /* Sites commonly route GPU jobs that name no partition in their job_submit plugin. */
    if (targets->incomplete || (submission->site_may_reroute && targets->origin == GG_BY_DEFAULT))
        return;
    struct trial closest = {0};
    enum obstacle obstacle = NONE;
    for (size_t i = 0; i < targets->count; i++) {
        struct trial trial = {.submission = submission, .partition = targets->partitions[i]};
        enum obstacle met = try_partition(&trial);
        if (met == NONE)
            return;
        if (met > obstacle) {
            obstacle = met;
            closest = trial;
        }
    }
    struct gg_finding *finding = NULL;
    switch (obstacle) {
    case NONE:
        return;
    case NO_GPUS:
        finding = gg_add_finding(findings, GG_PARTITION_HAS_NO_GPUS,
                                 "this job asks for GPUs, and partition %s has none",
                                 gg_escaped(closest.partition->name).text);
        gg_advise_origin(submission, targets, closest.partition, finding);
        advise_partitions(&closest, finding);
        break;
    case UNKNOWN_TYPE:
        finding = note_unknown_type(&closest, findings);
        break;
    case NODE_TOO_SMALL:
        finding = note_small_nodes(&closest, findings);
        break;
    case TOO_FEW_NODES:
        finding = note_few_nodes(&closest, findings);
        break;
    case TOO_FEW_IN_ALL:
        finding = note_few_in_all(&closest, findings);
        break;
    }
    if (targets->count > 1)
        gg_advise(finding, "The job's other partitions cannot run it either.");
}
