/* What the site allows the meter to do to its job. */
#include "meter.h"

#include "gpuguard/base/child.h"
#include "gpuguard/slurm/controller.h"
#include "gpuguard/slurm/site.h"
#include "gpuguard/submit/accounts.h"
#include "gpuguard/submit/people.h"

#include <unistd.h>

enum { LOOK_UP_LIMIT_MS = 15000 };

struct gg_policy gg_meter_policy(const struct gg_meter *meter)
{
    struct gg_policy policy = gg_policy_for_first(meter->settings, meter->job.partition);
    struct gg_idle_standing standing = {
        .is_exempt = meter->exemption == GG_EXEMPT,
        .is_in_doubt = meter->exemption == GG_EXEMPTION_UNKNOWN || meter->site_stopped_enforcing,
        .asked_for_gpus = meter->job.asked_for_gpus,
        .has_step = meter->wishes.has_step,
        .is_first_node = meter->job.node_rank == 0,
        .has_unseen_gpus = meter->job.is_heterogeneous || meter->job.gpus.count > GG_USAGE_MAX_GPUS,
    };
    policy.idle = gg_idle_mode_for(&policy, standing);
    return policy;
}

struct gg_idle_rules gg_meter_rules(const struct gg_meter *meter)
{
    struct gg_policy policy = gg_meter_policy(meter);
    return gg_idle_rules_of(&policy, meter->wishes.quiet_seconds, meter->job.node_rank);
}

static enum gg_exemption exemption_by_parents(const char *globs, const char *account)
{
    const char *user = gg_caller(false)->name;
    const char *text = user ? gg_controller_describe((struct gg_look_up){.user = user}) : NULL;
    const struct gg_cluster *cluster = text ? gg_cluster_parse(text) : NULL;
    if (!cluster || !cluster->has_accounts)
        return GG_EXEMPTION_UNKNOWN;
    for (size_t i = 0; i < cluster->association_count; i++) {
        const struct gg_association *each = &cluster->associations[i];
        if (gg_span_is_any_case(gg_span(account), each->account) &&
            gg_account_matches(globs, account, each->parents))
            return GG_EXEMPT;
    }
    return GG_NOT_EXEMPT;
}

struct question {
    const struct gg_settings *settings;
    const struct gg_running_job *job;
};

/* It runs in a child, so that a large cluster's description does not stay in the meter's memory. */
static int find_exemption(void *context)
{
    const struct question *question = context;
    const struct gg_exemptions *exempt = &question->settings->exempt;
    const struct gg_running_job *job = question->job;
    if (gg_account_matches(exempt->accounts, job->account, NULL) ||
        (job->qos[0] && gg_list_matches_any_case(exempt->qos, job->qos)) ||
        (job->reservation[0] && gg_list_matches(exempt->reservations, job->reservation)))
        return GG_EXEMPT;
    enum gg_exemption as_person = GG_NOT_EXEMPT;
    enum gg_exemption by_parents = GG_NOT_EXEMPT;
    if (exempt->users || exempt->groups)
        as_person = gg_caller_exemption(gg_caller(exempt->groups != NULL), getuid(), exempt);
    if (as_person != GG_EXEMPT && exempt->accounts && job->account[0])
        by_parents = exemption_by_parents(exempt->accounts, job->account);
    if (as_person == GG_EXEMPT || by_parents == GG_EXEMPT)
        return GG_EXEMPT;
    return as_person == GG_NOT_EXEMPT ? (int)by_parents : (int)as_person;
}

static enum gg_exemption exemption_under(const struct gg_settings *settings,
                                         const struct gg_running_job *job)
{
    struct question question = {settings, job};
    struct gg_child_result result = gg_child_run(find_exemption, &question, LOOK_UP_LIMIT_MS);
    return result.end == GG_CHILD_EXITED && result.status <= GG_EXEMPT
               ? (enum gg_exemption)result.status
               : GG_EXEMPTION_UNKNOWN;
}

void gg_meter_find_exemption(struct gg_meter *meter)
{
    if (!meter->knows_exemption)
        meter->exemption = exemption_under(meter->settings, &meter->job);
    meter->knows_exemption = true;
}

static int check_site(void *context)
{
    static struct gg_site site;
    static struct gg_settings settings;
    const struct gg_meter *meter = context;
    gg_site_read(NULL, &site);
    gg_site_read_settings(&site, &settings);
    struct gg_policy policy = gg_policy_for_first(&settings, meter->job.partition);
    return policy.idle != GG_ENFORCE ||
           1000 * (uint64_t)policy.idle_limit > gg_meter_rules(meter).limit_ms ||
           exemption_under(&settings, &meter->job) != GG_NOT_EXEMPT;
}

bool gg_site_still_enforces(struct gg_meter *meter)
{
    struct gg_child_result result = gg_child_run(check_site, meter, 2 * LOOK_UP_LIMIT_MS);
    return result.end == GG_CHILD_EXITED && result.status == 0;
}
