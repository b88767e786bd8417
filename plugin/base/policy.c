#include "gpuguard/base/policy.h"

static enum gg_listing listing_of(const struct gg_settings *settings, const char *partition)
{
    if (!settings->partitions)
        return GG_LISTING_AUTO;
    return gg_list_matches(settings->partitions, partition) ? GG_LISTED : GG_NOT_LISTED;
}

struct gg_policy gg_policy_for(const struct gg_settings *settings, const char *partition)
{
    struct gg_policy policy = {
        .listing = listing_of(settings, partition),
        .is_exempt = gg_list_matches(settings->exempt_partitions, partition),
        .submit = settings->submit,
        .allow_zero = settings->allow_zero,
        .exclusive = GG_EXCLUSIVE_ALLOW,
        .launch = settings->launch,
        .probe = settings->probe,
        .probe_timeout = settings->probe_timeout,
        .hide_gpus = settings->hide_gpus,
        .may_stop = !settings->problem[0],
        .suggest = settings->suggest,
        .help_url = settings->help_url,
    };
    if (policy.is_exempt)
        return policy;
    policy.exclusive = settings->exclusive;
    policy.require_type = settings->require_type;
    policy.max_cpus_per_gpu = gg_cap_for(settings->max_cpus_per_gpu, false, partition);
    policy.max_mb_per_gpu = gg_cap_for(settings->max_mem_per_gpu, true, partition);
    return policy;
}
