#include "meter_cgroups.h"

#include "gpuguard/base/child.h"
#include "gpuguard/base/files.h"
#include "gpuguard/base/span.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* A process leaves its cgroups a moment after it has closed its files. */
enum { MOST_PAUSES = 50, PAUSE_US = 1000 };

char *gg_meter_cgroups_read(void)
{
    return gg_read_proc((uint32_t)getpid(), "cgroup").data;
}

static bool may_try_again(unsigned *pauses)
{
    if ((errno != EBUSY && errno != EWOULDBLOCK) || ++*pauses > MOST_PAUSES)
        return false;
    gg_sleep_us(PAUSE_US);
    return true;
}

static void remove_step_and_job(const char *mount, char *step, unsigned *pauses)
{
    while (rmdir(step) < 0)
        if (!may_try_again(pauses))
            return;
    /* A step that starts holds this lock while it makes its cgroup inside the job's. */
    int root = open(mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return;
    bool is_locked;
    while (!(is_locked = flock(root, LOCK_EX | LOCK_NB) == 0) && may_try_again(pauses))
        continue;
    *strrchr(step, '/') = '\0';
    if (is_locked)
        rmdir(step);
    close(root);
}

void gg_meter_cgroups_remove(const char *cgroups)
{
    unsigned pauses = 0;
    for (struct gg_span rest = gg_span(cgroups), line; gg_span_next(&rest, '\n', &line);) {
        struct gg_span number;
        struct gg_span controllers;
        char mount[128];
        char path[PATH_MAX];
        if (gg_span_next(&line, ':', &number) && gg_span_next(&line, ':', &controllers) &&
            controllers.length && line.length &&
            gg_format(mount, sizeof mount, "/sys/fs/cgroup/%.*s", (int)controllers.length,
                      controllers.at) &&
            gg_format(path, sizeof path, "%s%.*s", mount, (int)line.length, line.at) &&
            gg_span_find(gg_span(strrchr(path, '/')), "/step_") == 0)
            remove_step_and_job(mount, path, &pauses);
    }
}
