#include "commands.h"
#include "output.h"
#include "recipes.h"

#include "gpuguard/ports/sockets.h"
#include "gpuguard/ports/variables.h"
#include "gpuguard/slurm/context.h"
#include "gpuguard/slurm/side_step.h"
#include "gpuguard/slurm/site.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned port_in(const char *variable, unsigned fallback)
{
    uint64_t port = 0;
    return gg_span_number(gg_span(getenv(variable)), 65535, &port) && port ? (unsigned)port
                                                                           : fallback;
}

static const char *login_host_of(const struct gg_job_context *context)
{
    if (context->login_host)
        return context->login_host;
    return gg_side_step_origin() ? gg_side_step_origin() : gg_submit_host_in(environ);
}

static int describe_this_job(const struct gg_job_context *context, bool json)
{
    static struct gg_findings findings;
    struct gg_job_ports ports = {.job = gg_job_id_in(environ),
                                 .login_host = login_host_of(context)};
    if (gg_range_parse(gg_span(getenv("GPUGUARD_PORTS")), &ports.range) && ports.range.first &&
        ports.range.last - ports.range.first >= 3) {
        struct gg_services own = gg_services_in(ports.range);
        ports.services = (struct gg_services){
            .jupyter = port_in("JUPYTER_PORT", own.jupyter),
            .visdom = port_in("VISDOM_PORT", own.visdom),
            .tensorboard = port_in("TENSORBOARD_PORT", own.tensorboard),
            .rendezvous = port_in("GPUGUARD_RENDEZVOUS_PORT", own.rendezvous),
        };
    } else {
        ports.range = (struct gg_range){0, 0};
    }
    gg_check_range(ports.range, context->why_no_ports, &findings);
    gg_check_rendezvous(context->rendezvous_is_unleased, &findings);
    gg_print_job_recipes(&ports, &findings, json);
    return gg_findings_have_error(&findings) ? GG_EXIT_FOUND_ERROR : GG_EXIT_FINE;
}

static int describe_other_job(const char *typed, bool json)
{
    struct gg_span rest = gg_span_trim(gg_span(typed));
    uint64_t id = 0;
    uint64_t index = 0;
    bool valid = gg_span_take_number(&rest, &id) && id && id < UINT32_MAX;
    char mark = (char)(rest.length ? rest.at[0] : '\0');
    if (!valid || (mark && (!strchr("_+", mark) ||
                            !gg_span_number(gg_span_from(rest, 1), UINT32_MAX, &index))))
        return gg_could_not("'%s' is not a job id, such as 4200, 4200_7 or 4200+1",
                            gg_escaped(typed).text);

    struct gg_job_state job = gg_controller_find_job((uint32_t)id, mark, (uint32_t)index);
    struct gg_label name = gg_escaped(typed);
    if (job.state == GG_JOB_UNANSWERED)
        return gg_could_not("cannot reach Slurm %s's controller from here",
                            gg_slurm_release().text);
    if (job.state == GG_JOB_UNKNOWN)
        return gg_could_not("Slurm knows no job %s", name.text);
    if (job.state == GG_JOB_WAITING)
        return gg_could_not("job %s is still waiting, and gets its ports when it starts",
                            name.text);
    if (job.state == GG_JOB_OVER)
        return gg_could_not("job %s has ended", name.text);
    if (job.user != getuid())
        return gg_could_not("job %s is another user's", name.text);
    /* Only the node knows the lease. */
    gg_side_step_exec(&job, "ports", json ? "--json" : NULL);
    return gg_could_not("cannot run srun: %s", strerror(errno));
}

static int describe_personal_port(bool json)
{
    static struct gg_site site;
    static struct gg_settings settings;
    gg_site_read(NULL, &site);
    gg_site_read_settings(&site, &settings);
    unsigned port = gg_personal_port(getuid(), settings.ports);
    if (!port)
        port = gg_personal_port(getuid(), (struct gg_range){0, 0});
    if (!port)
        return gg_could_not("found no free port on this host");
    gg_print_personal_recipes(port, settings.login_host, json);
    return GG_EXIT_FINE;
}

int gg_command_ports(const struct gg_arguments *arguments)
{
    static struct gg_job_context context;
    const char *job = gg_job_id_in(environ);
    if (arguments->operand)
        return describe_other_job(arguments->operand, arguments->json);
    /* A container, or a workflow tool, may pass on the ports without the job's other variables. */
    bool has_only_ports = !gg_context_inherited(environ, &context) && getenv("GPUGUARD_PORTS");
    gg_context_free(&context);
    if (gg_context_here(environ, &context) || gg_side_step_origin() || has_only_ports)
        return describe_this_job(&context, arguments->json);
    /* salloc's shell, or an ssh session, belongs to a job without being one of its tasks. */
    return job ? describe_other_job(job, arguments->json) : describe_personal_port(arguments->json);
}
