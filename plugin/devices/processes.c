#include "surroundings.h"

#include "gpuguard/base/files.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *read_proc(unsigned pid, const char *name, size_t *length)
{
    char path[64];
    gg_format(path, sizeof path, "/proc/%u/%s", pid, name);
    return gg_read_file(path, 4U << 20, length);
}

static bool is_mps_server(unsigned pid)
{
    char *name = read_proc(pid, "comm", NULL);
    bool is_server = name && strncmp(name, "nvidia-cuda-mps", strlen("nvidia-cuda-mps")) == 0;
    free(name);
    return is_server;
}

static bool is_other_users(unsigned pid)
{
    /* Also answers where hidepid keeps the process out of /proc. */
    if (kill((pid_t)pid, 0) < 0)
        return errno == EPERM;
    char path[32];
    struct stat status;
    gg_format(path, sizeof path, "/proc/%u", pid);
    /* A process that made itself undumpable shows as root's. */
    return stat(path, &status) == 0 && status.st_uid != getuid() && status.st_uid != 0;
}

static bool is_other_jobs(unsigned pid, const char *job_mark)
{
    size_t length = 0;
    char *environment = job_mark ? read_proc(pid, "environ", &length) : NULL;
    size_t name_length = job_mark ? strcspn(job_mark, "=") + 1 : 0;
    bool differs = false;
    for (struct gg_span rest = {environment, length}, entry;
         environment && gg_span_next(&rest, '\0', &entry);)
        if (strncmp(entry.at, job_mark, name_length) == 0)
            differs = !gg_span_is(entry, job_mark);
    free(environment);
    return differs;
}

bool gg_is_foreign_process(unsigned pid, const char *job_mark)
{
    return pid > 0 && pid <= INT32_MAX && !is_mps_server(pid) &&
           (is_other_users(pid) || is_other_jobs(pid, job_mark));
}
