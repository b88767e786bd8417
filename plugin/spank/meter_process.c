#include "meter_process.h"

#include "helpers.h"

#include "gpuguard/base/child.h"
#include "gpuguard/usage/record.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process that hangs in the driver cannot be killed, and the job must not wait for it. */
enum { CLOSING_MS = 250, NOT_STARTED = 127 };

bool gg_meter_user_read(spank_t spank, struct gg_meter_user *user)
{
    static const char names[][16] = {"SLURM_CONF", "SLURMD_NODENAME", "PATH", "LD_LIBRARY_PATH"};
    gid_t *groups = NULL;
    int count = 0;
    *user = (struct gg_meter_user){0};
    if (spank_get_item(spank, S_JOB_UID, &user->uid) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_GID, &user->gid) != ESPANK_SUCCESS)
        return false;
    spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &groups, &count);
    if (groups && count > 0 && (user->groups = calloc((size_t)count, sizeof *groups))) {
        user->group_count = (size_t)count;
        memcpy(user->groups, groups, user->group_count * sizeof *groups);
    }
    for (size_t i = 0, kept = 0; i < GG_COUNT(names); i++) {
        const char *value = getenv(names[i]);
        if (value && (user->environment[kept] = strdup(value - strlen(names[i]) - 1)))
            kept++;
    }
    return true;
}

void gg_meter_user_free(struct gg_meter_user *user)
{
    for (size_t i = 0; i < GG_COUNT(user->environment); i++)
        free(user->environment[i]);
    free(user->groups);
    *user = (struct gg_meter_user){0};
}

static bool keep_only(int socket)
{
    int null = open("/dev/null", O_RDWR);
    int high = fcntl(socket, F_DUPFD, GG_METER_FD + 1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (null < 0 || dup2(null, fd) < 0)
            return false;
    if (high < 0 || dup2(high, GG_METER_FD) < 0)
        return false;
    gg_close_from(GG_METER_FD + 1);
    return true;
}

static bool become(const struct gg_meter_user *user)
{
    /* slurmstepd takes on the user's id now and then, and the fork may have come at such a time. */
    if (getuid() == 0 && seteuid(0) < 0)
        return false;
    /* slurmstepd is shielded from the kernel's killer of large processes, and a user must not be.
     */
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0)
        (void)!write(score, "0", 1);
    if (getuid() == user->uid)
        return true;
    return setgroups(user->group_count, user->groups) == 0 &&
           setresgid(user->gid, user->gid, user->gid) == 0 &&
           setresuid(user->uid, user->uid, user->uid) == 0;
}

/* This is the child of a threaded process, so it makes nothing but system calls. */
static void become_meter(const struct gg_meter_user *user, int socket, char **argv, pid_t parent)
{
    if (setsid() >= 0 && chdir("/") == 0 && keep_only(socket) && become(user) &&
        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        execve(argv[0], argv, user->environment);
    _exit(NOT_STARTED);
}

bool gg_meter_process_start(const struct gg_meter_user *user, int word_count, char **words,
                            struct gg_meter_process *meter)
{
    static char subcommand[] = GG_METER_SUBCOMMAND;
    static char end_of_options[] = "--";
    char command[PATH_MAX];
    int ends[2];
    if (meter->socket >= 0)
        close(meter->socket);
    meter->socket = -1;
    char **argv = calloc((size_t)word_count + 4, sizeof *argv);
    if (argv && gg_find_command(command) &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        argv[0] = command;
        argv[1] = subcommand;
        argv[2] = end_of_options;
        for (int i = 0; i < word_count; i++)
            argv[3 + i] = words[i];
        pid_t parent = getpid();
        pid_t child = fork();
        if (child == 0)
            become_meter(user, ends[1], argv, parent);
        close(ends[1]);
        meter->pid = child;
        if (child > 0)
            meter->socket = ends[0];
        else
            close(ends[0]);
    }
    free(argv);
    return meter->socket >= 0;
}

void gg_meter_process_await(const struct gg_meter_process *meter)
{
    /* The sampler holds the socket too, so it hangs up when the last GPU is closed. */
    struct pollfd hangup = {.fd = meter->socket};
    if (hangup.fd >= 0)
        poll(&hangup, 1, CLOSING_MS);
}

void gg_meter_process_end(struct gg_meter_process *meter)
{
    if (meter->socket < 0)
        return;
    /* Once slurmstepd has reaped the meter, its number may be another process's. */
    siginfo_t unused;
    bool is_child = waitid(P_PID, (id_t)meter->pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
    if (is_child) {
        kill(meter->pid, SIGKILL);
        kill(-meter->pid, SIGKILL);
    }
    close(meter->socket);
    if (is_child)
        waitpid(meter->pid, NULL, WNOHANG);
    meter->socket = -1;
}
