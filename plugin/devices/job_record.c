#include "gpuguard/devices/job_record.h"

#include "gpuguard/base/files.h"
#include "gpuguard/base/span.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define HEADER "gpuguard-gpus 1 "
enum { RECORD_MAX = 512 };

struct name {
    char text[24];
};

static struct name name_of(uint32_t job)
{
    struct name name;
    gg_format(name.text, sizeof name.text, "gpus-%u", job);
    return name;
}

int gg_job_record_write(int folder, uint32_t job, const char *gpus)
{
    char line[RECORD_MAX];
    gg_format(line, sizeof line, HEADER "%s\n", gg_escaped(gpus).text);
    /* Better no record than the one from before a requeue. */
    gg_job_record_remove(folder, job);
    return gg_folder_write(folder, name_of(job).text, line, strlen(line));
}

bool gg_job_record_read(int folder, uint32_t job, char *gpus, size_t size)
{
    int fd = gg_folder_open_file(folder, name_of(job).text, O_RDONLY);
    if (fd < 0)
        return false;
    char line[RECORD_MAX];
    ssize_t length = read(fd, line, sizeof line);
    close(fd);
    struct gg_span rest = {line, length > 0 ? (size_t)length : 0};
    struct gg_span list;
    return gg_span_skip(&rest, HEADER) && gg_span_next(&rest, '\n', &list) && rest.at &&
           gg_span_copy(list, gpus, size);
}

void gg_job_record_remove(int folder, uint32_t job)
{
    unlinkat(folder, name_of(job).text, 0);
}
