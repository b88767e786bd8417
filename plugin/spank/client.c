/* In sbatch, salloc and srun, once the options are parsed. */
#include "check_option.h"
#include "hooks.h"
#include "submission.h"

#include "gpuguard/base/environment.h"
#include "gpuguard/base/event.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void report_invalid_settings(const struct gg_settings *settings)
{
    slurm_error("gpuguard: plugstack.conf has an %s; nothing is enforced until it is mended [%s]",
                settings->problem, gg_code_name(GG_INVALID_SETTING));
}

/* Only the client knows whether GPUs were wanted; the node just sees that there are none. */
static void pass_on_intent(const struct gg_client *client, unsigned component)
{
    /* The job's own request reaches srun through variables, so it may stand beside the zero. */
    if (client->request.says_zero)
        setenv(GG_ENV_NO_GPU, "1", 1);
    else if (component == 0)
        unsetenv(GG_ENV_NO_GPU);
    if (component == 0 && !client->is_step && gg_request_asks_for_gpu(&client->request))
        setenv(GG_ENV_ASKED, "1", 1);
    else if (component > 0 || !client->is_step)
        unsetenv(GG_ENV_ASKED);
}

void gg_client_options_parsed(spank_t spank, const struct gg_settings *settings)
{
    static unsigned components;
    unsigned component = components++;
    struct gg_client client;
    bool readable = gg_client_open(&client, spank_context() == S_CTX_LOCAL, component);
    if (getenv(GG_ENV_REPORT)) {
        slurm_error("gpuguard: options %s", readable ? "readable" : "hidden");
        exit(gg_client_error_status());
    }
    if (settings->problem[0] && component == 0)
        report_invalid_settings(settings);
    if (!readable)
        gg_log(&(struct gg_event){GG_EVENT_OPTIONS_UNREADABLE,
                                  .client = program_invocation_short_name});
    struct gg_findings late = {0};
    gg_warn_of_late_check(component, readable && client.kind == GG_SBATCH,
                          gg_check_option_pass_on(component), &late);
    gg_findings_print(STDERR_FILENO, &late, program_invocation_short_name);
    gg_findings_clear(&late);
    pass_on_intent(&client, component);
    /* Clients drop --gres=none before they send the job, and the controller rule needs it. */
    if (settings->allow_zero && client.request.says_zero)
        spank_job_control_setenv(spank, "GPUGUARD_ZERO", "1", 1);

    bool refused = readable && !client.is_step && settings->submit != GG_OFF &&
                   gg_submission_is_refused(&client, settings);
    gg_client_close(&client);
    /* A hook's return value is ignored under `optional`. */
    if (refused)
        exit(gg_client_error_status());
}
