#include "fit.h"

#include "gpuguard/submit/accounts.h"
#include "rules.h"

#include <string.h>

/* One even way to lay the job out. The amounts are those of each node. */
struct layout {
    uint64_t nodes;
    uint64_t cpus;
    uint64_t megabytes;
    uint64_t gpus; /* or shares */
    uint64_t gpus_in_all;
    bool takes_whole_nodes;
    const struct gg_demand *demand; /* NULL if the job asks for no GPU */
};

static uint64_t larger(uint64_t left, uint64_t right)
{
    return left > right ? left : right;
}

static bool within(uint64_t amount, uint64_t limit)
{
    return !limit || amount <= limit;
}

/* False if the job's own numbers rule this many nodes out. */
static bool lay_out(const struct gg_request *request, uint64_t nodes, struct layout *layout)
{
    const struct gg_demand *demand = request->demand_count ? request->demands : NULL;
    uint64_t tasks =
        request->tasks ? request->tasks : gg_times(nodes, gg_at_least_one(request->tasks_per_node));
    uint64_t tasks_here = gg_divide_up(tasks, nodes);
    if (tasks < nodes || !within(tasks_here, request->tasks_per_node))
        return false;
    /* With too few tasks to fill one node or to reach the last, releases differ on the job. */
    if (tasks < request->tasks_per_node || tasks <= gg_times(nodes - 1, request->tasks_per_node))
        return false;
    tasks_here = larger(tasks_here, request->tasks_per_node);
    *layout = (struct layout){.nodes = nodes, .demand = demand};
    if (demand && demand->scope == GG_PER_NODE) {
        layout->gpus = demand->count;
        layout->gpus_in_all = gg_times(demand->count, nodes);
    } else if (demand && demand->scope == GG_PER_TASK) {
        layout->gpus = gg_times(demand->count, tasks_here);
        layout->gpus_in_all = gg_times(demand->count, tasks);
    } else if (demand) {
        layout->gpus = demand->count - (nodes - 1);
        layout->gpus_in_all = demand->count;
        if (demand->count < nodes)
            return false;
    }
    uint64_t for_tasks = gg_times(tasks_here, gg_at_least_one(request->cpus_per_task));
    uint64_t for_gpus = gg_times(layout->gpus, request->cpus_per_gpu);
    /* Slurm may then give the tasks more CPUs than the GPUs bring, or refuse the job. */
    if (for_gpus && for_gpus < for_tasks)
        return false;
    /* For --mincpus, Slurm may want room for more tasks on a node, each with its GPUs. */
    if (demand && demand->scope == GG_PER_TASK && request->cpus_per_node > for_tasks)
        return false;
    layout->cpus = larger(larger(for_tasks, for_gpus), request->cpus_per_node);
    layout->megabytes =
        larger(request->mb_per_node, larger(gg_times(layout->cpus, request->mb_per_cpu),
                                            gg_times(layout->gpus, request->mb_per_gpu)));
    return true;
}

static bool has_other_gres(const struct gg_node_group *group, const char *wanted)
{
    for (struct gg_span rest = gg_span(wanted), item; gg_span_next(&rest, ',', &item);) {
        struct gg_gres gres = gg_gres_parse(item);
        if (!gg_gres_is_about_gpus(&gres) &&
            gg_gres_count(group->other_gres, gres.name, gres.type) < gres.count)
            return false;
    }
    return true;
}

static bool has_gpus(const struct gg_node_group *group, const struct gg_demand *demand,
                     uint64_t gpus)
{
    if (!demand)
        return true;
    if (!demand->is_share)
        return gg_group_gpus(group, demand->type) >= (demand->scope == GG_PER_JOB ? 1 : gpus);
    /* A job's shares come from one GPU, and at least one GPU has the average. */
    return !demand->type[0] &&
           gg_group_shares(group, demand) / gg_at_least_one(gg_group_gpus(group, "")) >= gpus;
}

/* The largest node that the job may get, which counts when it takes whole nodes. */
struct largest {
    uint64_t cpus;
    uint64_t megabytes;
    uint64_t gpus;
};

static bool finds_nodes(const struct gg_submission *submission,
                        const struct gg_partition *partition, const struct layout *layout,
                        struct largest *largest)
{
    const struct gg_demand *demand = layout->demand;
    const struct gg_request *request = submission->request;
    bool names_gpu_nodes = gg_names_gpu_nodes(submission);
    uint64_t nodes = 0;
    uint64_t most_gpus = 0;
    uint64_t fewest_gpus = UINT64_MAX;
    for (size_t i = 0; i < partition->group_count; i++) {
        const struct gg_node_group *group = &partition->groups[i];
        enum gg_answer meets = gg_meets_constraint(partition, group, request->constraint);
        if ((meets == GG_NO && !request->nodes) || (names_gpu_nodes && !group->gpus[0]))
            continue;
        uint64_t megabytes = layout->megabytes;
        if (layout->takes_whole_nodes)
            megabytes = larger(megabytes, gg_times(group->cpus, request->mb_per_cpu));
        /* Where it is not known which nodes the job picks, all must do. */
        if (meets == GG_NO || !within(layout->cpus, group->cpus) ||
            !within(megabytes, group->megabytes) || !has_gpus(group, demand, layout->gpus) ||
            !has_other_gres(group, request->gres)) {
            if (meets == GG_CANNOT_TELL || request->picks_nodes)
                return false;
            continue;
        }
        uint64_t gpus = gg_group_gpus(group, demand ? demand->type : "");
        /* select/linear does not always put nodes of different kinds together. */
        nodes = submission->scheduling.gives_whole_nodes ? larger(nodes, group->nodes)
                                                         : nodes + group->nodes;
        most_gpus = larger(most_gpus, gpus);
        fewest_gpus = gpus < fewest_gpus ? gpus : fewest_gpus;
        largest->cpus = larger(largest->cpus, group->cpus);
        largest->megabytes = larger(largest->megabytes, group->megabytes);
        largest->gpus = larger(largest->gpus, gg_group_gpus(group, ""));
    }
    if (nodes < layout->nodes)
        return false;
    if (!demand || demand->scope != GG_PER_JOB)
        return true;
    uint64_t on_first = request->picks_nodes ? fewest_gpus : most_gpus;
    return gg_plus(on_first, gg_times(fewest_gpus, layout->nodes - 1)) >= demand->count;
}

/* What the job uses of a trackable resource, on `nodes` of its nodes. False if that is unknown. */
static bool amount_of(const struct gg_request *request, const struct layout *layout, uint64_t nodes,
                      struct gg_span name, uint64_t *amount)
{
    const struct gg_demand *demand = layout->demand;
    *amount = 0;
    if (gg_span_is(name, "node")) {
        *amount = nodes;
    } else if (gg_span_is(name, "cpu")) {
        *amount = gg_times(layout->cpus, nodes);
    } else if (gg_span_is(name, "mem")) {
        *amount = gg_times(layout->megabytes, nodes);
    } else if (gg_span_skip(&name, "gres/")) {
        struct gg_span resource;
        gg_span_next(&name, ':', &resource);
        const char *asked = demand && demand->is_share ? (demand->is_mps ? "mps" : "shard") : "gpu";
        if (!gg_list_has("gpu,shard,mps", resource))
            *amount = gg_times(gg_gres_count(request->gres, resource, name), nodes);
        else if (demand && gg_span_is(resource, asked) &&
                 (!name.at || gg_span_is(name, demand->type)))
            *amount = nodes == layout->nodes ? layout->gpus_in_all : layout->gpus;
    } else {
        return false;
    }
    return true;
}

static bool keeps_list(const struct gg_request *request, const struct layout *layout,
                       uint64_t nodes, const char *list, bool is_minimum)
{
    for (struct gg_span rest = gg_span(list), item, name; gg_span_next(&rest, ',', &item);) {
        uint64_t limit;
        uint64_t amount;
        if (!gg_span_next(&item, '=', &name) || !gg_span_number(item, UINT64_MAX, &limit))
            continue;
        /* A maximum of billing or licences says little about one job, and is left out. */
        bool is_known = amount_of(request, layout, nodes, name, &amount);
        if (is_minimum ? !is_known || amount < limit : amount > limit)
            return false;
    }
    return true;
}

/* Slurm lets some limits override others. A job that keeps them all is safe in any order. */
static bool keeps_limits(const struct gg_submission *submission,
                         const struct gg_partition *partition, const struct layout *asked,
                         const struct layout *given)
{
    const struct gg_request *request = submission->request;
    struct gg_standing standing = gg_standing_in(submission, partition->name);
    const struct gg_qos *of_job = gg_cluster_qos(submission->cluster, standing.qos);
    const struct gg_qos *of_partition = gg_cluster_qos(submission->cluster, partition->rules.qos);
    const struct gg_limits *all[] = {standing.association ? &standing.association->limits : NULL,
                                     of_job ? &of_job->limits : NULL,
                                     of_partition ? &of_partition->limits : NULL};
    /* At submission, Slurm counts as if the job had only the nodes that it states. */
    struct layout stated;
    if (!lay_out(request, gg_at_least_one(request->min_nodes), &stated))
        stated = *asked;
    for (size_t i = 0; i < GG_COUNT(all); i++)
        if (all[i] && !(within(request->minutes, all[i]->max_minutes) &&
                        keeps_list(request, given, given->nodes, all[i]->most, false) &&
                        keeps_list(request, given, 1, all[i]->most_per_node, false) &&
                        keeps_list(request, &stated, 1, all[i]->most_per_node, false) &&
                        keeps_list(request, &stated, stated.nodes, all[i]->least, true)))
            return false;
    return true;
}

static bool fits_on(const struct gg_submission *submission, const struct gg_target *target,
                    uint64_t nodes)
{
    const struct gg_request *request = submission->request;
    const struct gg_partition *partition = &target->partition;
    const struct gg_partition_rules *rules = &partition->rules;
    struct layout asked;
    struct largest largest = {0};
    if (!lay_out(request, nodes, &asked))
        return false;
    asked.takes_whole_nodes =
        gg_takes_whole_nodes(request, target) || submission->scheduling.gives_whole_nodes;
    if (asked.takes_whole_nodes && asked.demand && asked.demand->is_share)
        return false;
    /* Slurm refuses --mem=0 where there is a maximum. */
    if (request->all_memory && (rules->max_mb_per_cpu || rules->max_mb_per_node))
        return false;
    /* Without any node to look at, only the site's word that there are GPUs is left. */
    bool is_blind =
        !partition->group_count && (!asked.demand || (partition->flags & GG_PARTITION_UNSEEN));
    if (is_blind ? submission->cluster && !partition->nodes
                 : !finds_nodes(submission, partition, &asked, &largest))
        return false;

    struct layout given = asked;
    if (request->all_memory)
        given.megabytes = largest.megabytes;
    if (asked.takes_whole_nodes) {
        given.cpus = larger(asked.cpus, largest.cpus);
        given.gpus = larger(asked.gpus, largest.gpus);
        given.gpus_in_all = gg_times(given.gpus, nodes);
    }
    return within(given.cpus, rules->max_cpus_per_node) &&
           within(asked.megabytes, rules->max_mb_per_node) &&
           within(asked.megabytes, gg_times(asked.cpus, rules->max_mb_per_cpu)) &&
           keeps_limits(submission, partition, &asked, &given);
}

static bool has_feature(const struct gg_cluster *cluster, struct gg_span feature)
{
    for (size_t i = 0; i < cluster->partition_count; i++)
        for (size_t k = 0; k < cluster->partitions[i].group_count; k++)
            if (gg_list_has(cluster->partitions[i].groups[k].features, feature))
                return true;
    return false;
}

/* Slurm refuses a|b if no node at all has a, even where b would do. */
static bool knows_choices(const struct gg_cluster *cluster, const char *constraint)
{
    if (!cluster || !constraint || !strchr(constraint, '|') || strpbrk(constraint, "[(&*"))
        return true;
    for (struct gg_span rest = gg_span(constraint), feature; gg_span_next(&rest, '|', &feature);)
        if (!has_feature(cluster, feature))
            return false;
    return true;
}

static bool is_understood(const struct gg_submission *submission)
{
    const struct gg_request *request = submission->request;
    if (submission->scheduling.counts_only_per_node && gg_option_of_cons_tres(request))
        return false;
    if (request->tasks_per_gpu || request->demand_count > 1)
        return false;
    /* Slurm refuses an amount for each GPU from a job that has none. */
    if (!request->demand_count && (request->mb_per_gpu || request->cpus_per_gpu))
        return false;
    return !request->demand_count ||
           (request->demands[0].count && request->demands[0].scope != GG_PER_SOCKET);
}

static bool keeps_rules(const struct gg_submission *submission,
                        const struct gg_partition *partition)
{
    const struct gg_request *request = submission->request;
    const struct gg_partition_rules *rules = &partition->rules;
    return gg_may_use(submission, partition) &&
           !(partition->flags & (GG_PARTITION_CLOSED | GG_PARTITION_DOWN)) &&
           within(request->minutes, rules->max_minutes) &&
           within(request->max_nodes, rules->max_nodes) &&
           gg_at_least_one(request->min_nodes) >= rules->min_nodes;
}

bool gg_admits(const struct gg_submission *submission, const struct gg_partition *partition)
{
    struct layout layout;
    return keeps_rules(submission, partition) &&
           lay_out(submission->request, gg_at_least_one(submission->request->min_nodes), &layout) &&
           keeps_limits(submission, partition, &layout, &layout);
}

bool gg_fits(const struct gg_submission *submission, const struct gg_target *target)
{
    enum { TRIED_ONE_BY_ONE = 16 };
    const struct gg_request *request = submission->request;
    const struct gg_partition *partition = &target->partition;
    const struct gg_partition_rules *rules = &partition->rules;
    if (!is_understood(submission) || !keeps_rules(submission, partition))
        return false;

    uint64_t least = gg_at_least_one(request->min_nodes);
    uint64_t most = request->max_nodes ? request->max_nodes : UINT32_MAX;
    /* Slurm adds nodes of its own accord only to make room for tasks, or for --gpus. */
    bool counts_by_job = request->demand_count && request->demands[0].scope == GG_PER_JOB;
    bool spreads = request->tasks || (counts_by_job && !request->tasks_per_node);
    if (!spreads || request->nodes)
        most = least < most ? least : most;
    if (request->tasks && request->tasks_per_node)
        least = larger(least, gg_divide_up(request->tasks, request->tasks_per_node));
    for (uint64_t nodes = least;
         nodes <= most && within(nodes, rules->max_nodes) && within(nodes, partition->nodes);
         nodes += nodes - least < TRIED_ONE_BY_ONE ? 1 : nodes / 2)
        if (fits_on(submission, target, nodes))
            return knows_choices(submission->cluster, request->constraint);
    return false;
}
