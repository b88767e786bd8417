#include "layout.h"

bool gg_lay_out(const struct gg_request *request, uint64_t nodes, struct gg_layout *layout)
{
    const struct gg_demand *demand = request->demand_count ? request->demands : NULL;
    uint64_t tasks =
        request->tasks ? request->tasks : gg_times(nodes, gg_at_least_one(request->tasks_per_node));
    uint64_t tasks_here = gg_divide_up(tasks, nodes);
    if (tasks < nodes || !gg_within(tasks_here, request->tasks_per_node))
        return false;
    /* With too few tasks to fill one node or to reach the last, releases differ on the job. */
    if (tasks < request->tasks_per_node || tasks <= gg_times(nodes - 1, request->tasks_per_node))
        return false;
    tasks_here = gg_larger(tasks_here, request->tasks_per_node);
    *layout = (struct gg_layout){.nodes = nodes,
                                 .mb_per_cpu = request->mb_per_cpu,
                                 .mb_per_gpu = request->mb_per_gpu,
                                 .takes_all_memory = request->all_memory,
                                 .demand = demand};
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
    layout->cpus = gg_larger(gg_larger(for_tasks, for_gpus), request->cpus_per_node);
    layout->megabytes =
        gg_larger(request->mb_per_node, gg_larger(gg_times(layout->cpus, request->mb_per_cpu),
                                                  gg_times(layout->gpus, request->mb_per_gpu)));
    return true;
}

/* Releases differ on which default gives way to which, so the largest counts. */
void gg_add_defaults(const struct gg_request *request, const struct gg_partition *partition,
                     struct gg_layout *layout)
{
    const struct gg_partition_rules *rules = &partition->rules;
    uint64_t gpus = layout->demand && !layout->demand->is_share ? layout->gpus : 0;
    uint64_t most_gpus = gg_partition_most_per_node(partition, "");
    if (!gg_within(gpus, most_gpus))
        gpus = most_gpus;
    if (!request->cpus_per_gpu && !request->cpus_per_task)
        layout->cpus = gg_larger(layout->cpus, gg_times(gpus, rules->default_cpus_per_gpu));
    if (gpus && !request->mb_per_gpu)
        layout->mb_per_gpu = rules->default_mb_per_gpu;
    bool states_memory = request->mb_per_node || request->mb_per_cpu || request->all_memory;
    if (!states_memory) {
        layout->mb_per_cpu = rules->default_mb_per_cpu;
        layout->megabytes = gg_larger(layout->megabytes, rules->default_mb_per_node);
    }
    layout->megabytes =
        gg_larger(layout->megabytes, gg_larger(gg_times(layout->cpus, layout->mb_per_cpu),
                                               gg_times(gpus, layout->mb_per_gpu)));
    /* Slurm adds CPUs to a job until it keeps MaxMemPerCPU. */
    if (!states_memory && !request->mb_per_gpu && rules->max_mb_per_cpu)
        layout->cpus =
            gg_larger(layout->cpus, gg_divide_up(layout->megabytes, rules->max_mb_per_cpu));
}

uint64_t gg_memory_on_whole_node(const struct gg_layout *layout, uint64_t cpus, uint64_t gpus)
{
    return gg_larger(layout->megabytes, gg_larger(gg_times(cpus, layout->mb_per_cpu),
                                                  gg_times(gpus, layout->mb_per_gpu)));
}
