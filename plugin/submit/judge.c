#include "rules.h"

bool gg_request_is_exempt(const struct gg_request *request, const struct gg_settings *settings)
{
    char name[256];
    for (struct gg_span rest = gg_span(request->reservation), item;
         gg_span_next(&rest, ',', &item);)
        if (gg_span_copy(item, name, sizeof name) &&
            gg_list_matches(settings->exempt_reservations, name))
            return true;
    return gg_list_matches_any_case(settings->exempt_accounts, request->account) ||
           gg_list_matches_any_case(settings->exempt_qos, request->qos);
}

static bool takes_whole_nodes(const struct gg_request *request,
                              const struct gg_partition *partition)
{
    return request->exclusive || (partition->flags & GG_PARTITION_WHOLE_NODES);
}

static void refuse_without_gpu(const struct gg_submission *submission,
                               const struct gg_targets *targets,
                               const struct gg_partition *partition, struct gg_findings *findings)
{
    struct gg_finding *finding = gg_add_finding(
        findings, GG_NO_GPU_REQUEST, "partition %s is for GPU jobs, and %s asks for no GPU",
        gg_escaped(partition->name).text,
        submission->invocation->heterogeneous ? "a component of this job" : "this job");
    if (submission->invocation->heterogeneous)
        gg_advise(finding, "It is component %u, counting from 0. Each needs a request of its own.",
                  submission->invocation->component);
    gg_advise_ignored_request(submission->invocation, finding);
    gg_advise_origin(submission, targets, partition, finding);

    char buffer[1024];
    struct gg_text remedy = GG_TEXT(buffer);
    struct gg_names types = gg_types_on_offer(partition);
    struct gg_names elsewhere = gg_partitions_for(submission, NULL);
    gg_text_add(&remedy, "Add %s", gg_suggested_request(submission, partition, 0).text);
    if (types.text[0])
        gg_text_add(&remedy, " (on offer: %s)", types.text);
    if (elsewhere.text[0])
        gg_text_add(&remedy, ", or send CPU work to partition %s", elsewhere.text);
    gg_advise(finding, "%s.", buffer);
    if (submission->settings->allow_zero)
        gg_advise(finding, "To run here without a GPU on purpose, add --gres=none.");
}

static void report_whole_nodes(const struct gg_submission *submission,
                               const struct gg_partition *partition, struct gg_findings *findings)
{
    struct gg_finding *finding = gg_add_finding(
        findings, GG_EXCLUSIVE_WITHOUT_GPUS,
        "this job takes whole nodes of partition %s and names no GPU, so srun steps get none",
        gg_escaped(partition->name).text);
    if (submission->settings->exclusive == GG_EXCLUSIVE_REFUSE)
        finding->severity = GG_ERROR;
    gg_advise_ignored_request(submission->invocation, finding);
    /* The count that every node of the partition can supply. */
    uint64_t gpus = 0;
    for (size_t i = 0; i < partition->group_count; i++) {
        uint64_t count = gg_group_gpus(&partition->groups[i], "");
        gpus = !gpus || count < gpus ? count : gpus;
    }
    gg_advise(finding, "Add %s%s.", gg_suggested_request(submission, partition, gpus).text,
              gpus ? ", or as many as each node should supply" : "");
}

static void judge_without_gpu(const struct gg_submission *submission,
                              const struct gg_targets *targets, struct gg_findings *findings)
{
    const struct gg_settings *settings = submission->settings;
    const struct gg_partition *whole = NULL;
    if (settings->allow_zero && submission->request->says_zero)
        return;
    for (size_t i = 0; i < targets->count; i++) {
        const struct gg_partition *partition = targets->partitions[i];
        if (!gg_is_judged_partition(partition, settings))
            continue;
        if (!takes_whole_nodes(submission->request, partition)) {
            refuse_without_gpu(submission, targets, partition, findings);
            return;
        }
        whole = whole ? whole : partition;
    }
    if (whole && settings->exclusive != GG_EXCLUSIVE_ALLOW)
        report_whole_nodes(submission, whole, findings);
}

static void judge_type(const struct gg_submission *submission, const struct gg_targets *targets,
                       struct gg_findings *findings)
{
    const struct gg_request *request = submission->request;
    for (size_t i = 0; i < request->demand_count; i++)
        if (request->demands[i].type[0] || request->demands[i].is_share)
            return;
    for (size_t i = 0; i < targets->count; i++) {
        const struct gg_partition *partition = targets->partitions[i];
        struct gg_names types = gg_types_on_offer(partition);
        /* Where the GPUs have no type, nobody could comply. */
        if (!gg_is_judged_partition(partition, submission->settings) ||
            (submission->cluster && !types.text[0]))
            continue;
        struct gg_finding *finding =
            gg_add_finding(findings, GG_GPU_TYPE_REQUIRED,
                           "partition %s needs a GPU type, and this job names none",
                           gg_escaped(partition->name).text);
        gg_advise_type(request, partition, finding);
        return;
    }
}

void gg_judge(const struct gg_submission *submission, const struct gg_targets *targets,
              struct gg_findings *findings)
{
    if (!gg_request_asks_for_gpu(submission->request)) {
        judge_without_gpu(submission, targets, findings);
        return;
    }
    if (submission->settings->require_type)
        judge_type(submission, targets, findings);
    gg_judge_caps(submission, targets, findings);
    gg_note_impossible(submission, targets, findings);
}

void gg_judge_script(const struct gg_submission *submission, const struct gg_targets *targets,
                     struct gg_findings *findings)
{
    const struct gg_invocation *invocation = submission->invocation;
    if (invocation->component > 0)
        return;
    uint64_t gpus = gg_request_most_gpus_per_node(submission->request);
    size_t exempt = 0;
    for (size_t i = 0; i < targets->count; i++) {
        const struct gg_partition *partition = targets->partitions[i];
        exempt += gg_list_matches(submission->settings->exempt_partitions, partition->name);
        if (takes_whole_nodes(submission->request, partition))
            gpus = 0;
    }
    if (!exempt || exempt < targets->count)
        gg_script_warn(&invocation->script, invocation->heterogeneous ? 0 : gpus,
                       submission->settings, findings);
}
