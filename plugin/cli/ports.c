#include "commands.h"
#include "output.h"
#include "recipes.h"

#include "gpuguard/ports/sockets.h"
#include "gpuguard/ports/variables.h"
#include "gpuguard/slurm/controller.h"
#include "gpuguard/slurm/site.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Marks the step that fetches a lease, so that it never starts another. */
#define FETCHING "SLURM_GPUGUARD_FETCHING"

static unsigned port_in(const char *variable, unsigned fallback)
{
    uint64_t port = 0;
    return gg_span_number(gg_span(getenv(variable)), 65535, &port) && port ? (unsigned)port
                                                                           : fallback;
}

static int describe_this_job(bool json)
{
    static struct gg_findings findings;
    const char *login_host = getenv(GG_ENV_LOGIN_HOST);
    struct gg_job_ports ports = {
        .job = getenv("SLURM_JOB_ID"),
        .login_host =
            login_host ? login_host : getenv(getenv(FETCHING) ? FETCHING : "SLURM_SUBMIT_HOST"),
    };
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
        const char *why = getenv(GG_ENV_NO_PORTS);
        ports.range = (struct gg_range){0, 0};
        gg_advise(gg_add_finding(&findings, GG_NO_PORTS, "this job has no ports of its own: %s",
                                 why ? gg_escaped(why).text : "gpuguard does not run on its node"),
                  "%s", gg_explanation(GG_NO_PORTS)->remedy);
    }
    if (getenv(GG_ENV_UNLEASED))
        gg_report_unleased_rendezvous(&findings);
    gg_print_job_recipes(&ports, &findings, json);
    return gg_findings_have_error(&findings) ? GG_EXIT_FOUND_ERROR : GG_EXIT_FINE;
}

/* What the caller's shell, or the job round it, says about steps is not meant for this one. */
static void forget_surroundings(void)
{
    for (size_t i = 0; environ[i];) {
        char name[256];
        struct gg_span rest = gg_span(environ[i]);
        struct gg_span key;
        gg_span_next(&rest, '=', &key);
        bool steers =
            rest.at && gg_span_copy(key, name, sizeof name) &&
            gg_list_matches("SLURM_*,SRUN_*,JUPYTER_PORT,VISDOM_PORT,TENSORBOARD_PORT", name) &&
            !gg_list_matches("SLURM_CONF*,SLURM_JWT", name);
        if (!steers || unsetenv(name) < 0)
            i++;
    }
}

/* Only the node knows the lease, so this command runs there, in a short step beside the job's. */
static int run_on_first_node(const struct gg_job_state *job, bool json)
{
    char self[PATH_MAX];
    char id[16];
    struct utsname host;
    if (!realpath("/proc/self/exe", self) || uname(&host) < 0)
        return gg_could_not("cannot find this command's own path: %s", strerror(errno));
    gg_format(id, sizeof id, "%u", job->id);
    forget_surroundings();
    setenv(FETCHING, host.nodename, 1);
    execlp("srun", "srun", "--jobid", id, "--overlap", "--nodes=1", "--ntasks=1", "--nodelist",
           job->first_node, "--gres=none", "--mpi=none", "--chdir=/", "--input=none", "--quiet",
           "--immediate=20", "--job-name=gpuguard-ports", self, "ports", json ? "--json" : NULL,
           NULL);
    return gg_could_not("cannot run srun: %s", strerror(errno));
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
    return run_on_first_node(&job, json);
}

static int describe_personal_port(bool json)
{
    static struct gg_site site;
    static struct gg_settings settings;
    gg_site_read(NULL, &site);
    gg_plugstack_settings(&site.line, &settings);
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
    const char *job = gg_unless_empty(getenv("SLURM_JOB_ID"));
    if (arguments->operand)
        return describe_other_job(arguments->operand, arguments->json);
    if (getenv("GPUGUARD_PORTS") || getenv(GG_ENV_NO_PORTS) || getenv(FETCHING))
        return describe_this_job(arguments->json);
    /* salloc's shell, or an ssh session, belongs to a job without being one of its tasks. */
    return job ? describe_other_job(job, arguments->json) : describe_personal_port(arguments->json);
}
