#include "meter_cgroups.h"

#include "gpuguard/base/child.h"
#include "gpuguard/base/files.h"
#include "gpuguard/base/span.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define EXTERN "/step_extern"

/* A process leaves its cgroups a moment after it has closed its files. */
enum { MOST_PAUSES = 50, PAUSE_US = 1000 };

char *gg_meter_cgroups_read(void)
{
    return gg_read_proc((uint32_t)getpid(), "cgroup").data;
}

void gg_meter_cgroups_remove(const char *cgroups)
{
    unsigned pauses = 0;
    for (struct gg_span rest = gg_span(cgroups), line; gg_span_next(&rest, '\n', &line);) {
        struct gg_span number;
        struct gg_span controllers;
        char path[PATH_MAX];
        if (!gg_span_next(&line, ':', &number) || !gg_span_next(&line, ':', &controllers) ||
            !controllers.length || line.length < strlen(EXTERN) ||
            !gg_span_is(gg_span_from(line, line.length - strlen(EXTERN)), EXTERN) ||
            !gg_format(path, sizeof path, "/sys/fs/cgroup/%.*s%.*s", (int)controllers.length,
                       controllers.at, (int)line.length, line.at))
            continue;
        while (rmdir(path) < 0 && errno == EBUSY && pauses++ < MOST_PAUSES)
            gg_sleep_us(PAUSE_US);
        path[strlen(path) - strlen(EXTERN)] = '\0';
        rmdir(path);
    }
}
