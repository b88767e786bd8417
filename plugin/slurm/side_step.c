#include "gpuguard/slurm/side_step.h"

#include "gpuguard/base/files.h"
#include "gpuguard/slurm/context.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

/* Marks the step, so that it never starts another. */
#define ORIGIN "SLURM_GPUGUARD_FETCHING"
#define FOR_JOB_LOG "SLURM_GPUGUARD_FOR_JOB_LOG"

enum { MOST_WORDS = 6, OUTPUT_MAX = 16 << 20, NOT_STARTED = 127 };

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

static void become_srun(const struct gg_job_state *job, const char *const *words)
{
    char self[PATH_MAX];
    char id[16];
    char name[64];
    struct utsname host;
    if (!realpath("/proc/self/exe", self) || uname(&host) < 0)
        return;
    gg_format(id, sizeof id, "%u", job->id);
    gg_format(name, sizeof name, "gpuguard-%s", words[0]);
    bool is_for_job_log = gg_output_is_job_log();
    forget_surroundings();
    setenv(ORIGIN, host.nodename, 1);
    if (is_for_job_log)
        setenv(FOR_JOB_LOG, "1", 1);
    const char *own[MOST_WORDS] = {NULL};
    for (size_t i = 0; i < MOST_WORDS && words[i]; i++)
        own[i] = words[i];
    execlp("srun", "srun", "--jobid", id, "--overlap", "--nodes=1", "--ntasks=1", "--nodelist",
           job->first_node, "--gres=none", "--mpi=none", "--chdir=/", "--input=none", "--quiet",
           "--immediate=20", "--job-name", name, self, own[0], own[1], own[2], own[3], own[4],
           own[5], NULL);
}

static char *take_text(int file)
{
    char *text = lseek(file, 0, SEEK_SET) == 0 ? gg_read_fd(file, OUTPUT_MAX, NULL) : NULL;
    close(file);
    return text;
}

struct gg_side_step_result gg_side_step_run(const struct gg_job_state *job,
                                            const char *const *words)
{
    int output = memfd_create("output", MFD_CLOEXEC);
    int messages = memfd_create("messages", MFD_CLOEXEC);
    /* A workflow tool may have left SIGCHLD ignored, which would discard the exit status. */
    (void)signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid();
    pid_t child = output < 0 || messages < 0 ? -1 : fork();
    if (child == 0) {
        /* srun would answer Ctrl-C with a status line. It ends its step when this process is gone.
         */
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(messages, STDERR_FILENO);
        dup2(output, STDOUT_FILENO);
        if (getppid() == parent)
            become_srun(job, words);
        gg_write_all(STDERR_FILENO, "cannot run srun\n", strlen("cannot run srun\n"));
        _exit(NOT_STARTED);
    }
    int status = -1;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return (struct gg_side_step_result){WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                                        take_text(output), take_text(messages)};
}

void gg_side_step_free(struct gg_side_step_result *result)
{
    free(result->output);
    free(result->messages);
    *result = (struct gg_side_step_result){.status = -1};
}

const char *gg_side_step_origin(void)
{
    return getenv(ORIGIN);
}

bool gg_output_is_job_log(void)
{
    struct gg_job_context context;
    bool writes_to_log = gg_context_inherited(environ, &context) && context.writes_to_log;
    gg_context_free(&context);
    /* A terminal proves nothing: srun --unbuffered gives one to a task whose output is a file. */
    return writes_to_log || getenv(FOR_JOB_LOG);
}
