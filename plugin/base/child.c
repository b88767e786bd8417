#include "gpuguard/base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { REAP_MS = 500, LONGEST_GAP_MS = 4 * GG_COUNTDOWN_TICK_MS };

int64_t gg_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

struct gg_countdown gg_countdown_start(unsigned milliseconds)
{
    return (struct gg_countdown){milliseconds, gg_now_ms()};
}

bool gg_countdown_has_time(struct gg_countdown *countdown)
{
    int64_t gap = gg_now_ms() - countdown->last_read_ms;
    countdown->last_read_ms += gap;
    countdown->left_ms -= gap < LONGEST_GAP_MS ? gap : LONGEST_GAP_MS;
    return countdown->left_ms > 0;
}

void gg_sleep_us(long microseconds)
{
    struct timespec pause = {microseconds / 1000000, microseconds % 1000000 * 1000};
    nanosleep(&pause, NULL);
}

void *gg_shared_new(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void gg_shared_free(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

void gg_close_from(int first)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, (unsigned)first, ~0U, 0U) == 0)
        return;
#endif
    struct rlimit files = {0, 0};
    getrlimit(RLIMIT_NOFILE, &files);
    for (int fd = first; (rlim_t)fd < files.rlim_cur && fd < INT_MAX; fd++)
        close(fd);
}

static void prepare_child(pid_t parent)
{
    static const struct rlimit no_core = {0, 0};
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(127);
    setrlimit(RLIMIT_CORE, &no_core);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
}

/* Leaves the child unreaped, so that its group id stays reserved until the group is killed. */
static bool await_end(pid_t child, int lifeline, unsigned milliseconds)
{
    struct gg_countdown countdown = gg_countdown_start(milliseconds);
    struct pollfd hangup = {.fd = lifeline};
    for (bool closed = false;;) {
        siginfo_t info = {0};
        int failed = waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT);
        if (info.si_pid == child || (failed && errno != EINTR))
            return true;
        if (!gg_countdown_has_time(&countdown))
            return false;
        if (closed)
            gg_sleep_us(100);
        else
            closed = poll(&hangup, 1, GG_COUNTDOWN_TICK_MS) > 0;
    }
}

static struct gg_child_result collect(pid_t child, int lifeline, unsigned milliseconds)
{
    bool in_time = await_end(child, lifeline, milliseconds);
    kill(-child, SIGKILL);
    /* A process stuck in a driver cannot be killed, and must not be waited for. */
    if (!in_time)
        await_end(child, lifeline, REAP_MS);
    int status = 0;
    bool reaped = waitpid(child, &status, WNOHANG) == child;
    if (!in_time)
        return (struct gg_child_result){GG_CHILD_TIMED_OUT, 0};
    if (!reaped)
        return (struct gg_child_result){GG_CHILD_NOT_STARTED, 0};
    if (WIFSIGNALED(status))
        return (struct gg_child_result){GG_CHILD_CRASHED, WTERMSIG(status)};
    return (struct gg_child_result){GG_CHILD_EXITED, WEXITSTATUS(status)};
}

static struct gg_child_result run(int (*work)(void *), void *context, unsigned milliseconds,
                                  bool is_program)
{
    struct gg_child_result result = {GG_CHILD_NOT_STARTED, 0};
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) < 0)
        return result;
    /* Workflow tools start sbatch with SIGCHLD ignored, which would discard the exit status. */
    struct sigaction before;
    sigaction(SIGCHLD, NULL, &before);
    if (before.sa_handler == SIG_IGN)
        (void)signal(SIGCHLD, SIG_DFL);

    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        prepare_child(parent);
        fcntl(lifeline[1], F_SETFD, is_program ? 0 : FD_CLOEXEC);
        _exit(work(context));
    }
    close(lifeline[1]);
    if (child > 0) {
        setpgid(child, child);
        result = collect(child, lifeline[0], milliseconds);
    }
    close(lifeline[0]);
    if (before.sa_handler == SIG_IGN)
        sigaction(SIGCHLD, &before, NULL);
    return result;
}

struct gg_child_result gg_child_run(int (*work)(void *), void *context, unsigned milliseconds)
{
    return run(work, context, milliseconds, false);
}

struct program {
    char *const *argv;
    char *const *environment;
    int output;
};

static int start_program(void *context)
{
    const struct program *program = context;
    dup2(program->output, STDOUT_FILENO);
    execvpe(program->argv[0], program->argv, program->environment);
    return 127;
}

struct gg_child_result gg_child_exec(char *const *argv, char *const *environment, int output,
                                     unsigned milliseconds)
{
    struct program program = {argv, environment, output};
    return run(start_program, &program, milliseconds, true);
}
