/* In sbatch, salloc and srun: judge the job before anything is sent. */
#include "submission.h"

#include "gpuguard/base/event.h"
#include "gpuguard/slurm/controller.h"
#include "gpuguard/submit/cache.h"
#include "gpuguard/submit/people.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Kept from one component to the next. */
static struct {
    struct gg_cluster *cluster;
    enum { NOT_LOOKED_UP, FROM_CACHE, FRESH } source;
    bool has_reservations;
    bool warned[GG_CODE_COUNT];
} known;

static void refresh_cluster(bool with_reservations)
{
    char *text = gg_controller_describe(with_reservations);
    gg_cache_write(GG_CACHE_PARENT, gg_client_cluster_key(), text ? text : "");
    if (!text)
        gg_log(&(struct gg_event){GG_EVENT_CLUSTER_UNREADABLE, .user = gg_caller_name().text});
    gg_cluster_free(known.cluster);
    known.cluster = gg_cluster_parse(text);
    known.source = FRESH;
    known.has_reservations = with_reservations || !text;
    free(text);
}

static void recall_cluster(void)
{
    char *text = gg_cache_read(GG_CACHE_PARENT, gg_client_cluster_key(), time(NULL));
    known.cluster = gg_cluster_parse(text);
    if (known.cluster || (text && !text[0]))
        known.source = FROM_CACHE;
    free(text);
}

static void judge(struct gg_submission *submission, struct gg_targets *targets,
                  struct gg_findings *findings)
{
    submission->cluster = submission->request->other_cluster ? NULL : known.cluster;
    gg_findings_clear(findings);
    gg_targets_find(submission, targets);
    gg_judge(submission, targets, findings);
    if (!gg_findings_have_error(findings) || submission->settings->submit != GG_ENFORCE)
        gg_judge_script(submission, targets, findings);
}

/* The cache may let a job pass; only fresh data may refuse one or call it impossible. */
static bool needs_fresh_data(const struct gg_targets *targets, const struct gg_findings *findings)
{
    bool needs = targets->incomplete || known.source == NOT_LOOKED_UP;
    for (size_t i = 0; i < findings->count; i++)
        needs |= findings->items[i].severity != GG_WARNING;
    return needs;
}

static bool is_exempt(const struct gg_submission *submission)
{
    return gg_request_is_exempt(submission->request, submission->settings) ||
           gg_caller_is_exempt(submission->settings);
}

/* Leaves `findings` empty for an exempt job. */
static void reach_verdict(struct gg_submission *submission, struct gg_targets *targets,
                          struct gg_findings *findings)
{
    const struct gg_request *request = submission->request;
    if (known.source == NOT_LOOKED_UP && !request->other_cluster)
        recall_cluster();
    judge(submission, targets, findings);
    bool with_reservations = request->reservation && !request->partitions;
    bool can_learn_more = !request->other_cluster &&
                          (known.source != FRESH || (with_reservations && !known.has_reservations));
    if (can_learn_more && needs_fresh_data(targets, findings) && !is_exempt(submission)) {
        refresh_cluster(with_reservations);
        judge(submission, targets, findings);
    }
    if (findings->count && is_exempt(submission))
        gg_findings_clear(findings);
}

static void log_refusal(const struct gg_submission *submission, const struct gg_targets *targets,
                        const struct gg_findings *findings)
{
    char code_buffer[200];
    char partition_buffer[200];
    struct gg_text codes = GG_TEXT(code_buffer);
    struct gg_text partitions = GG_TEXT(partition_buffer);
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].severity == GG_ERROR)
            gg_text_join(&codes, ",", gg_code_name(findings->items[i].code));
    for (size_t i = 0; i < targets->count; i++)
        gg_text_join(&partitions, ",", targets->partitions[i]->name);
    unsigned mode = submission->settings->submit;
    gg_log(&(struct gg_event){
        .kind = mode == GG_ENFORCE ? GG_EVENT_REFUSED : GG_EVENT_WOULD_REFUSE,
        .code = codes.data,
        .mode = gg_mode_name(mode),
        .user = gg_caller_name().text,
        .client = program_invocation_short_name,
        .partition = partitions.data,
        .account = submission->request->account,
        .script = submission->invocation->script.name,
        .outcome = mode == GG_ENFORCE ? GG_OUTCOME_REFUSED : GG_OUTCOME_PASSED,
    });
}

static void tell_user(const struct gg_settings *settings, bool is_quiet,
                      struct gg_findings *findings)
{
    bool seen_now[GG_CODE_COUNT] = {false};
    for (size_t i = 0; i < findings->count; i++) {
        struct gg_finding *finding = &findings->items[i];
        bool is_refusal = finding->severity == GG_ERROR;
        if (!is_refusal && (is_quiet || (known.warned[finding->code] && !seen_now[finding->code])))
            continue;
        known.warned[finding->code] = seen_now[finding->code] = true;
        if (is_refusal && settings->help_url)
            gg_advise(finding, "More: %s", gg_escaped(settings->help_url).text);
        if (is_refusal && settings->submit == GG_WARN)
            finding->severity = GG_WARNING;
        gg_finding_print(STDERR_FILENO, finding, program_invocation_short_name);
    }
}

bool gg_submission_is_refused(struct gg_client *client, const struct gg_settings *settings)
{
    struct gg_targets targets;
    static struct gg_findings findings;
    struct gg_submission submission = {settings, &client->request, &client->invocation, NULL,
                                       gg_client_site_may_reroute()};
    gg_client_glance_at_invocation(client);
    reach_verdict(&submission, &targets, &findings);
    if (!findings.count)
        return false;
    gg_client_read_invocation(client);
    judge(&submission, &targets, &findings);
    bool breaks_policy = gg_findings_have_error(&findings);
    if (breaks_policy)
        log_refusal(&submission, &targets, &findings);
    if (settings->submit != GG_LOG)
        tell_user(settings, client->is_quiet, &findings);
    return breaks_policy && settings->submit == GG_ENFORCE;
}
