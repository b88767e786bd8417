#include "gpuguard/slurm/side_step.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Marks the step, so that it never starts another. */
#define ORIGIN "SLURM_GPUGUARD_FETCHING"

/* What the caller's shell, or the job round it, says about steps is not meant for this one. */
static void forget_surroundings(void)
{
    static const char steering[] =
        "SLURM_*,_SLURM_SPANK_*,SRUN_*,JUPYTER_PORT,VISDOM_PORT,TENSORBOARD_PORT";
    for (size_t i = 0; environ[i];) {
        char name[256];
        struct gg_span rest = gg_span(environ[i]);
        struct gg_span key;
        gg_span_next(&rest, '=', &key);
        bool steers = rest.at && gg_span_copy(key, name, sizeof name) &&
                      gg_list_matches(steering, name) &&
                      !gg_list_matches("SLURM_CONF*,SLURM_JWT", name);
        if (!steers || unsetenv(name) < 0)
            i++;
    }
}

void gg_side_step_exec(const struct gg_job_state *job, const char *subcommand, const char *option)
{
    char self[PATH_MAX];
    char id[16];
    char name[64];
    struct utsname host;
    if (!realpath("/proc/self/exe", self) || uname(&host) < 0)
        return;
    gg_format(id, sizeof id, "%u", job->id);
    gg_format(name, sizeof name, "gpuguard-%s", subcommand);
    forget_surroundings();
    setenv(ORIGIN, host.nodename, 1);
    execlp("srun", "srun", "--jobid", id, "--overlap", "--nodes=1", "--ntasks=1", "--nodelist",
           job->first_node, "--gres=none", "--mpi=none", "--chdir=/", "--input=none", "--quiet",
           "--immediate=20", "--job-name", name, self, subcommand, option, NULL);
}

const char *gg_side_step_origin(void)
{
    return getenv(ORIGIN);
}
