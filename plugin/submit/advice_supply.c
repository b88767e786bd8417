/* The notes for a request that the partition cannot supply. */
#include "rules.h"
#include "wording.h"

#include <inttypes.h>
#include <string.h>

/* The demand's type followed by `after`, or nothing for any type. */
static struct gg_phrase typed(const struct gg_wording *wording, const char *after)
{
    struct gg_phrase words;
    const char *type = wording->objection->demand->type;
    gg_format(words.text, sizeof words.text, "%s%s", gg_escaped(type).text, type[0] ? after : "");
    return words;
}

static uint64_t gpus_in_all(const struct gg_wording *wording)
{
    return gg_partition_total(wording->partition, wording->objection->demand->type, UINT64_MAX);
}

static void advise_inventory(const struct gg_partition *partition, struct gg_finding *finding)
{
    struct gg_phrase inventory;
    struct gg_text text = GG_TEXT(inventory.text);
    for (size_t i = 0; i < partition->group_count; i++) {
        const struct gg_node_group *group = &partition->groups[i];
        gg_text_add(&text, "%s%" PRIu64 " node%s with gpu%s%s", i ? "; " : "", group->nodes,
                    group->nodes == 1 ? "" : "s", group->gpus[0] == ':' ? "" : ":",
                    gg_escaped(group->gpus).text);
    }
    gg_text_mark_cut(&text);
    gg_advise(finding, "It has %s.", inventory.text);
}

static void advise_partitions(const struct gg_wording *wording, struct gg_finding *finding)
{
    struct gg_phrase others = gg_partitions_for(wording, wording->objection->demand->type);
    if (others.text[0])
        gg_advise(finding, "For %sGPUs, use partition %s.", typed(wording, " ").text, others.text);
}

static struct gg_finding *note_no_gpus(const struct gg_wording *wording)
{
    struct gg_finding *finding = gg_add_finding(wording->findings, GG_PARTITION_HAS_NO_GPUS,
                                                "this job asks for GPUs, and partition %s has none",
                                                wording->partition_name.text);
    gg_advise_origin(wording, finding);
    advise_partitions(wording, finding);
    return finding;
}

static struct gg_finding *note_unknown_type(const struct gg_wording *wording)
{
    const char *type = wording->objection->demand->type;
    struct gg_finding *finding =
        gg_add_finding(wording->findings, GG_UNKNOWN_GPU_TYPE, "partition %s has no GPU of type %s",
                       wording->partition_name.text, gg_escaped(type).text);
    struct gg_text types = gg_partition_types(wording->partition);
    struct gg_span nearest = gg_nearest(gg_span(type), types.data);
    if (gg_span_is_any_case(nearest, type))
        gg_advise(finding, "Types are case-sensitive: write %s.", GG_ESCAPED_SPAN(nearest));
    if (strchr(type, '$'))
        gg_advise(finding,
                  "Slurm expands no variables in #SBATCH lines: give it on the command line.");
    if (types.length)
        gg_advise(finding, "Its types are: %s.", gg_types_on_offer(wording->partition).text);
    else
        gg_advise(finding, "Its GPUs have no type: leave it out.");
    gg_text_free(&types);
    advise_partitions(wording, finding);
    return finding;
}

static struct gg_finding *note_small_nodes(const struct gg_wording *wording)
{
    const struct gg_objection *objection = wording->objection;
    struct gg_finding *finding = gg_add_finding(
        wording->findings, GG_TOO_MANY_GPUS,
        "this job needs %" PRIu64
        " %sGPUs on one node, and no node of partition %s has over %" PRIu64,
        objection->asked, typed(wording, " ").text, wording->partition_name.text, objection->limit);
    advise_inventory(wording->partition, finding);
    if (objection->asked <= gpus_in_all(wording))
        gg_advise(finding,
                  "Ask for at most %" PRIu64 ", or for --gpus=%s%" PRIu64 " over several nodes.",
                  objection->limit, typed(wording, ":").text, objection->asked);
    else
        gg_advise(finding, "Ask for at most %" PRIu64 ".", objection->limit);
    return finding;
}

static struct gg_finding *note_few_nodes(const struct gg_wording *wording)
{
    const struct gg_objection *objection = wording->objection;
    uint64_t gpus = gg_least_gpus_per_node(objection->demand);
    struct gg_finding *finding =
        gg_add_finding(wording->findings, GG_TOO_FEW_GPU_NODES,
                       "this job needs %" PRIu64 " nodes with %" PRIu64
                       " %sGPU%s each, and partition %s has %" PRIu64,
                       objection->asked, gpus, typed(wording, " ").text, gpus == 1 ? "" : "s",
                       wording->partition_name.text, objection->limit);
    advise_inventory(wording->partition, finding);
    if (objection->demand->scope != GG_PER_NODE) {
        gg_advise(finding, "Each node must supply GPUs: ask for -N %" PRIu64 ".", objection->limit);
        return finding;
    }
    struct gg_phrase any_type = {""};
    if (gg_partition_nodes_with(wording->partition, "", gpus) >= objection->asked)
        gg_format(any_type.text, sizeof any_type.text, ", or -N %" PRIu64 " --gres=gpu:%" PRIu64,
                  objection->asked, gpus);
    gg_advise(finding,
              "--gres counts per node, not per job. This would work: -N %" PRIu64
              " --gres=gpu:%s%" PRIu64 "%s.",
              objection->limit, typed(wording, ":").text, gpus, any_type.text);
    return finding;
}

static struct gg_finding *note_few_in_all(const struct gg_wording *wording)
{
    const struct gg_objection *objection = wording->objection;
    uint64_t in_all = gpus_in_all(wording);
    struct gg_finding *finding = gg_add_finding(
        wording->findings, GG_TOO_MANY_GPUS,
        "this job needs %" PRIu64 " %sGPUs, and partition %s has %" PRIu64 "%s", objection->asked,
        typed(wording, " ").text, wording->partition_name.text, objection->limit,
        objection->limit < in_all ? " on as many nodes as the job allows" : "");
    advise_inventory(wording->partition, finding);
    gg_advise(finding, "Ask for at most %" PRIu64 "%s.", objection->limit,
              objection->asked <= in_all ? ", or for more nodes" : "");
    return finding;
}

static struct gg_finding *note_reason(const struct gg_wording *wording)
{
    switch (wording->objection->reason) {
    case GG_NO_GPUS_THERE:
        return note_no_gpus(wording);
    case GG_NO_SUCH_TYPE:
        return note_unknown_type(wording);
    case GG_NODES_TOO_SMALL:
        return note_small_nodes(wording);
    case GG_TOO_FEW_NODES:
        return note_few_nodes(wording);
    default:
        return note_few_in_all(wording);
    }
}

struct gg_finding *gg_word_supply(const struct gg_wording *wording)
{
    struct gg_finding *finding = note_reason(wording);
    if (wording->submission->targets.count > 1)
        gg_advise(finding, "The job's other partitions cannot run it either.");
    return finding;
}
