/* The messages for a job that breaks the site's policy. */
#include "wording.h"

#include <inttypes.h>
#include <string.h>

struct gg_phrase gg_types_on_offer(const struct gg_partition *partition)
{
    struct gg_phrase phrase;
    struct gg_text text = GG_TEXT(phrase.text);
    struct gg_text types = gg_partition_types(partition);
    for (struct gg_span rest = gg_span(types.data), type; gg_span_next(&rest, ',', &type);)
        gg_text_join(&text, ", ", GG_ESCAPED_SPAN(type));
    gg_text_mark_cut(&text);
    gg_text_free(&types);
    return phrase;
}

static bool suits(const struct gg_wording *wording, const struct gg_partition *partition,
                  const char *type)
{
    if (partition->flags & (GG_PARTITION_CLOSED | GG_PARTITION_PRIVATE))
        return false;
    uint64_t gpu_nodes = gg_partition_nodes_with(partition, type ? type : "", 1);
    bool lends_cpus = partition->flags & GG_PARTITION_LENDS_CPUS;
    if (type)
        return gpu_nodes && !lends_cpus;
    struct gg_policy policy = gg_policy_for(wording->settings, partition->name);
    return !gg_is_gpu_partition(partition, &policy) && (gpu_nodes < partition->nodes || lends_cpus);
}

struct gg_phrase gg_partitions_for(const struct gg_wording *wording, const char *type)
{
    enum { ENOUGH = 4 };
    struct gg_phrase phrase;
    struct gg_text text = GG_TEXT(phrase.text);
    const struct gg_cluster *cluster = wording->submission->cluster;
    for (size_t i = 0, listed = 0; cluster && i < cluster->partition_count && listed < ENOUGH;
         i++) {
        if (suits(wording, &cluster->partitions[i], type)) {
            gg_text_join(&text, " or ", gg_escaped(cluster->partitions[i].name).text);
            listed++;
        }
    }
    gg_text_mark_cut(&text);
    return phrase;
}

/* A flag that the site accepts, for `gpus` on each node; for 0, its own suggestion if possible. */
static struct gg_phrase suggested_request(const struct gg_target *target, uint64_t gpus)
{
    struct gg_span first = gg_partition_first_type(&target->partition);
    struct gg_label type =
        gg_escaped_part(first.at, target->policy.require_type ? first.length : 0);
    struct gg_phrase flag;
    if (gpus || !strstr(target->policy.suggest, type.text))
        gg_format(flag.text, sizeof flag.text, "--gres=gpu:%s%s%" PRIu64, type.text,
                  type.text[0] ? ":" : "", gg_at_least_one(gpus));
    else
        gg_format(flag.text, sizeof flag.text, "%s", gg_escaped(target->policy.suggest).text);
    return flag;
}

static struct gg_finding *word_no_gpu(const struct gg_wording *wording)
{
    const struct gg_invocation *invocation = wording->invocation;
    const struct gg_target *target = wording->objection->target;
    struct gg_finding *finding = gg_add_finding(
        wording->findings, GG_NO_GPU_REQUEST,
        "partition %s is for GPU jobs, and %s asks for no GPU", wording->partition_name.text,
        invocation->heterogeneous ? "a component of this job" : "this job");
    if (invocation->heterogeneous)
        gg_advise(finding, "It is component %u, counting from 0. Each needs a request of its own.",
                  invocation->component);
    gg_advise_ignored_request(invocation, finding);
    gg_advise_origin(wording, finding);

    struct gg_phrase types = gg_types_on_offer(wording->partition);
    struct gg_phrase elsewhere = gg_partitions_for(wording, NULL);
    struct gg_text remedy = gg_text_growing();
    gg_text_add(&remedy, "Add %s", suggested_request(target, 0).text);
    if (types.text[0])
        gg_text_add(&remedy, " (on offer: %s)", types.text);
    if (elsewhere.text[0])
        gg_text_add(&remedy, ", or send CPU work to partition %s", elsewhere.text);
    gg_advise(finding, "%s.", remedy.data);
    gg_text_free(&remedy);
    if (target->policy.allow_zero)
        gg_advise(finding, "To run here without a GPU on purpose, add --gres=none.");
    return finding;
}

static struct gg_finding *word_whole_nodes(const struct gg_wording *wording)
{
    struct gg_finding *finding = gg_add_finding(
        wording->findings, GG_EXCLUSIVE_WITHOUT_GPUS,
        "this job takes whole nodes of partition %s and names no GPU, so srun steps get none",
        wording->partition_name.text);
    gg_advise_ignored_request(wording->invocation, finding);
    /* The count that every node of the partition can supply. */
    uint64_t gpus = 0;
    for (size_t i = 0; i < wording->partition->group_count; i++) {
        uint64_t count = gg_group_gpus(&wording->partition->groups[i], "");
        gpus = !gpus || count < gpus ? count : gpus;
    }
    gg_advise(finding, "Add %s%s.", suggested_request(wording->objection->target, gpus).text,
              gpus ? ", or as many as each node should supply" : "");
    return finding;
}

static struct gg_finding *word_no_type(const struct gg_wording *wording)
{
    static const char flags[][20] = {[GG_PER_NODE] = "--gres=gpu:",
                                     [GG_PER_JOB] = "--gpus=",
                                     [GG_PER_SOCKET] = "--gpus-per-socket=",
                                     [GG_PER_TASK] = "--gpus-per-task="};
    const struct gg_request *request = wording->submission->request;
    const char *flag = flags[request->demand_count ? request->demands[0].scope : GG_PER_JOB];
    uint64_t count = gg_at_least_one(request->demands[0].count);
    struct gg_span type = gg_partition_first_type(wording->partition);
    struct gg_finding *finding = gg_add_finding(
        wording->findings, GG_GPU_TYPE_REQUIRED,
        "partition %s needs a GPU type, and this job names none", wording->partition_name.text);
    if (type.length)
        gg_advise(finding, "Put it before the count, as in %s%s:%" PRIu64 " (on offer: %s).", flag,
                  GG_ESCAPED_SPAN(type), count, gg_types_on_offer(wording->partition).text);
    else
        gg_advise(finding, "Put it before the count, as in %sTYPE:%" PRIu64 ".", flag, count);
    return finding;
}

static struct gg_finding *word_cpu_cap(const struct gg_wording *wording)
{
    const struct gg_objection *objection = wording->objection;
    struct gg_finding *finding = gg_add_finding(
        wording->findings, GG_TOO_MANY_CPUS_PER_GPU,
        "this job asks for %" PRIu64 " CPUs per GPU, and partition %s allows %" PRIu64,
        objection->asked, wording->partition_name.text, objection->limit);
    gg_advise(
        finding, "Ask for fewer CPUs, as with --cpus-per-gpu=%" PRIu64 "%s, or for more GPUs.",
        objection->limit,
        wording->submission->request->cpus_per_task ? " in place of -c (--cpus-per-task)" : "");
    return finding;
}

static struct gg_label size_of(uint64_t megabytes)
{
    struct gg_label size;
    bool whole = megabytes % 1024 == 0;
    gg_format(size.text, sizeof size.text, "%" PRIu64 "%c", whole ? megabytes / 1024 : megabytes,
              whole ? 'G' : 'M');
    return size;
}

static struct gg_finding *word_memory_cap(const struct gg_wording *wording)
{
    const struct gg_request *request = wording->submission->request;
    struct gg_label limit = size_of(wording->objection->limit);
    struct gg_finding *finding = gg_add_finding(
        wording->findings, GG_TOO_MUCH_MEMORY_PER_GPU,
        "this job asks for %s of memory per GPU, and partition %s allows %s",
        size_of(wording->objection->asked).text, wording->partition_name.text, limit.text);
    const char *replaced =
        request->mb_per_cpu ? " in place of --mem-per-cpu" : " in place of --mem";
    gg_advise(finding, "Ask for less memory, as with --mem-per-gpu=%s%s, or for more GPUs.",
              limit.text, request->mb_per_gpu ? "" : replaced);
    return finding;
}

static struct gg_finding *word_objection(const struct gg_wording *wording)
{
    switch (wording->objection->reason) {
    case GG_ASKS_FOR_NO_GPU:
        return word_no_gpu(wording);
    case GG_WHOLE_NODES_WITHOUT_GPU:
        return word_whole_nodes(wording);
    case GG_NAMES_NO_TYPE:
        return word_no_type(wording);
    case GG_OVER_CPU_CAP:
        return word_cpu_cap(wording);
    case GG_OVER_MEMORY_CAP:
        return word_memory_cap(wording);
    default:
        return gg_word_supply(wording);
    }
}

void gg_word_verdict(const struct gg_submission *submission, const struct gg_verdict *verdict,
                     const struct gg_invocation *invocation, const struct gg_settings *settings,
                     struct gg_findings *findings)
{
    for (size_t i = 0; i < verdict->count; i++) {
        const struct gg_objection *objection = &verdict->objections[i];
        const struct gg_target *target = objection->target;
        struct gg_finding *finding = word_objection(
            &(struct gg_wording){submission, invocation, settings, objection, &target->partition,
                                 gg_escaped(target->partition.name), findings});
        finding->severity = objection->severity;
        if (objection->severity == GG_ERROR && target->policy.help_url)
            gg_advise(finding, "More: %s", gg_escaped(target->policy.help_url).text);
    }
}
