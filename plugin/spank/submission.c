/* In sbatch, salloc and srun: judge the job before anything is sent. */
#include "submission.h"

#include "site_settings.h"

#include "gpuguard/base/event.h"
#include "gpuguard/slurm/controller.h"
#include "gpuguard/slurm/job_warnings.h"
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
    enum { NOT_ASKED, EXEMPT, NOT_EXEMPT } caller;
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

static bool is_exempt(const struct gg_request *request, const struct gg_exemptions *exempt)
{
    if (gg_request_is_exempt(request, exempt))
        return true;
    if (known.caller == NOT_ASKED)
        known.caller = gg_caller_is_exempt(exempt) ? EXEMPT : NOT_EXEMPT;
    return known.caller == EXEMPT;
}

static struct gg_verdict judge(struct gg_submission *submission, const struct gg_settings *settings)
{
    submission->cluster = submission->request->other_cluster ? NULL : known.cluster;
    gg_targets_free(&submission->targets);
    submission->targets = gg_targets_find(submission->request, submission->cluster, settings);
    return gg_judge(submission);
}

/* Asks the controller only if what is known cannot settle the matter, and the job is not exempt. */
static struct gg_verdict reach_verdict(struct gg_submission *submission,
                                       const struct gg_settings *settings)
{
    const struct gg_request *request = submission->request;
    bool with_reservations = request->reservation && !request->partitions;
    if (request->other_cluster ||
        (known.source == FRESH && (known.has_reservations || !with_reservations)))
        return judge(submission, settings);
    if (known.source == NOT_LOOKED_UP)
        recall_cluster();
    if (known.source != NOT_LOOKED_UP) {
        struct gg_verdict verdict = judge(submission, settings);
        if (!gg_verdict_needs_fresh_data(submission, &verdict))
            return verdict;
    }
    if (is_exempt(request, &settings->exempt))
        return (struct gg_verdict){0};
    refresh_cluster(with_reservations);
    return judge(submission, settings);
}

static void log_refusal(const struct gg_client *client, const struct gg_targets *targets,
                        const struct gg_findings *findings, enum gg_mode mode)
{
    struct gg_text codes = gg_text_growing();
    struct gg_text partitions = gg_text_growing();
    char uid[16];
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].severity == GG_ERROR)
            gg_text_join(&codes, ",", gg_code_name(findings->items[i].code));
    for (size_t i = 0; i < targets->count; i++)
        gg_text_join(&partitions, ",", targets->items[i].partition.name);
    gg_format(uid, sizeof uid, "%u", (unsigned)getuid());
    gg_log(&(struct gg_event){
        .kind = mode == GG_ENFORCE ? GG_EVENT_REFUSED : GG_EVENT_WOULD_REFUSE,
        .code = codes.data,
        .mode = gg_mode_name(mode),
        .user = gg_caller_name().text,
        .client = program_invocation_short_name,
        .partition = partitions.data,
        .account = client->request.account,
        .script = client->invocation.script.name,
        .uid = uid,
        .outcome = mode == GG_ENFORCE ? GG_OUTCOME_REFUSED : GG_OUTCOME_PASSED,
    });
    gg_text_free(&codes);
    gg_text_free(&partitions);
}

/* A warning or note that an earlier component got is not repeated. */
static void tell_user(struct gg_findings *findings, enum gg_mode mode,
                      const struct gg_client *client)
{
    for (size_t i = 0; i < findings->count; i++) {
        struct gg_finding *finding = &findings->items[i];
        if (finding->severity != GG_ERROR && (client->is_quiet || known.warned[finding->code]))
            continue;
        if (finding->severity == GG_ERROR && mode == GG_WARN)
            finding->severity = GG_WARNING;
        gg_finding_print(STDERR_FILENO, finding, program_invocation_short_name);
        if (client->kind == GG_SBATCH)
            gg_job_warnings_add(finding);
    }
    for (size_t i = 0; i < findings->count; i++)
        known.warned[findings->items[i].code] = true;
}

/* Words the verdict, logs it and tells the user. True if the job is refused. */
static bool report(struct gg_client *client, const struct gg_submission *submission,
                   const struct gg_verdict *verdict, const struct gg_settings *settings)
{
    const struct gg_objection *refusal = gg_verdict_refusal(verdict);
    enum gg_mode mode =
        submission->targets.count ? verdict->mode : gg_policy_for(settings, NULL).submit;
    if (mode == GG_OFF)
        return false;
    if (refusal && mode == GG_ENFORCE && !gg_site_settings_are_whole())
        mode = GG_LOG;
    bool is_refused = refusal && mode == GG_ENFORCE;
    if (verdict->count)
        gg_client_read_invocation(client);
    else
        gg_client_read_script(client);

    struct gg_findings findings = {0};
    gg_word_verdict(submission, verdict, &client->invocation, settings, &findings);
    if (!is_refused)
        gg_warn_of_script(submission, &client->invocation, settings, &findings);
    if (refusal)
        log_refusal(client, &submission->targets, &findings, mode);
    if (findings.count && mode != GG_LOG && !is_exempt(&client->request, &settings->exempt))
        tell_user(&findings, mode, client);
    gg_findings_clear(&findings);
    return is_refused;
}

bool gg_submission_is_refused(struct gg_client *client, const struct gg_settings *settings)
{
    struct gg_submission submission = {.request = &client->request,
                                       .site_may_reroute = gg_client_site_may_reroute()};
    struct gg_verdict verdict = reach_verdict(&submission, settings);
    /* Exemption can cost a question to the name service, which a passing job need not wait for. */
    bool is_waived = verdict.count && is_exempt(&client->request, &settings->exempt);
    bool is_refused = !is_waived && report(client, &submission, &verdict, settings);
    gg_targets_free(&submission.targets);
    return is_refused;
}
