#include "gpuguard/submit/cache.h"

#include "gpuguard/base/files.h"
#include "gpuguard/submit/cluster.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct entry_name {
    char text[32];
};

static struct entry_name entry_name(uint64_t key)
{
    struct entry_name name;
    gg_format(name.text, sizeof name.text, "cluster-%016" PRIx64, key);
    return name;
}

static int open_folder(const char *parent, bool create)
{
    char path[PATH_MAX];
    char unused[8];
    struct gg_text why = GG_TEXT(unused);
    gg_format(path, sizeof path, "%s/gpuguard-%u", parent, (unsigned)geteuid());
    return gg_folder_open(path, geteuid(), create, &why);
}

char *gg_cache_read(const char *parent, uint64_t key, time_t now)
{
    int folder = open_folder(parent, false);
    if (folder < 0)
        return NULL;
    int fd = gg_folder_open_file(folder, entry_name(key).text, O_RDONLY);
    close(folder);
    if (fd < 0)
        return NULL;
    char *text = NULL;
    struct stat status;
    /* File times come from a coarser clock than `now`, and may be a moment ahead of it. */
    if (fstat(fd, &status) == 0 && status.st_mtime <= now + 1 &&
        now - status.st_mtime < (status.st_size ? GG_CACHE_SECONDS : GG_CACHE_FAILURE_SECONDS))
        text = gg_read_fd(fd, GG_CLUSTER_TEXT_MAX, NULL);
    close(fd);
    return text;
}

void gg_cache_write(const char *parent, uint64_t key, const char *text)
{
    int folder = open_folder(parent, true);
    if (folder < 0)
        return;
    gg_folder_write(folder, entry_name(key).text, text, strlen(text));
    close(folder);
}
