/* A job whose partitions differ in submit=. */
#include "sample_site.h"

static const struct {
    const char *settings;
    const char *partitions;
    const char *gpus;
    enum gg_mode mode;
    const char *refused_by; /* NULL if nothing objects */
} jobs[] = {
    {"submit=plain:warn", "gpu", NULL, GG_ENFORCE, "gpu"},
    {"submit=plain:warn", "plain", NULL, GG_WARN, "plain"},
    {"submit=plain:warn", "cpu,plain", NULL, GG_WARN, "plain"},
    {"submit=plain:warn", "plain,gpu", NULL, GG_ENFORCE, "gpu"},
    {"submit=plain:warn", "gpu,plain", NULL, GG_ENFORCE, "gpu"},
    {"submit=plain:warn", "whole,plain", NULL, GG_WARN, "plain"},
    {"submit=plain:log,warn", "plain,gpu", NULL, GG_WARN, "gpu"},
    {"submit=plain:log", "cpu,plain", NULL, GG_LOG, "plain"},
    {"submit=plain:off", "plain", NULL, GG_OFF, NULL},
    {"submit=plain:off", "cpu,plain", NULL, GG_WARN, NULL},
    {"submit=moved:off", "moved", NULL, GG_ENFORCE, "gpu"},
    {"submit=plain:warn max_cpus_per_gpu=4", "gpu", "1", GG_ENFORCE, "gpu"},
    {"submit=plain:warn max_cpus_per_gpu=4", "gpu,plain", "1", GG_WARN, "gpu"},
    {"submit=plain:off max_cpus_per_gpu=4", "gpu,plain", "1", GG_WARN, NULL},
    {"submit=gpu:warn require_type=gpu:yes", "plain,gpu", "1", GG_WARN, "gpu"},
};

START_TEST(only_rules_that_are_enforced_refuse)
{
    struct gg_request request = {.partitions = jobs[_i].partitions, .cpus_per_task = 8};
    gg_request_add_gpus(&request, GG_PER_JOB, gg_span(jobs[_i].gpus));
    struct gg_cluster *cluster = gg_cluster_parse(SAMPLE_CLUSTER);
    struct gg_submission submission = {
        .request = &request,
        .cluster = cluster,
        .targets = gg_targets_find(&request, cluster, settings_from(jobs[_i].settings))};
    struct gg_verdict verdict = gg_judge(&submission);
    const struct gg_objection *refusal = gg_verdict_refusal(&verdict);
    ck_assert_int_eq(verdict.mode, jobs[_i].mode);
    ck_assert_pstr_eq(refusal ? refusal->target->partition.name : NULL, jobs[_i].refused_by);
    gg_targets_free(&submission.targets);
    gg_cluster_free(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, only_rules_that_are_enforced_refuse, jobs);
}
