#include "gpuguard/devices/node.h"

#include "gpuguard/base/span.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool exists(int folder, const char *name)
{
    return faccessat(folder, name, F_OK, 0) == 0;
}

static bool is_blocked(int folder, const char *name)
{
    return faccessat(folder, name, R_OK | W_OK, 0) < 0 && (errno == EACCES || errno == EPERM);
}

/* Counts the files named PREFIX and a number, and closes `folder`. */
static void count_files(int folder, const char *prefix, struct gg_device_files *files)
{
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (!listing) {
        if (folder >= 0)
            close(folder);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct gg_span name = gg_span(entry->d_name);
        uint64_t minor;
        if (!gg_span_skip(&name, prefix) || !gg_span_number(name, UINT16_MAX, &minor))
            continue;
        files->present++;
        if (!is_blocked(folder, entry->d_name)) {
            files->reachable++;
            files->reachable_set ^= gg_hash(GG_HASH_START, name);
        }
    }
    closedir(listing);
}

struct gg_device_files gg_device_files_read(const char *dev)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    struct gg_device_files files = {0};
    int folder = open(dev, flags);
    if (folder < 0)
        return files;
    if (exists(folder, "nvidiactl"))
        count_files(openat(folder, ".", flags), "nvidia", &files);
    if (files.present) {
        files.vendor = GG_VENDOR_NVIDIA;
        files.has_uvm = exists(folder, "nvidia-uvm");
        files.blocked = is_blocked(folder, "nvidiactl")    ? "/dev/nvidiactl"
                        : is_blocked(folder, "nvidia-uvm") ? "/dev/nvidia-uvm"
                                                           : NULL;
    } else {
        count_files(openat(folder, "dri", flags), "renderD", &files);
        if (files.present)
            files.vendor = exists(folder, "kfd") ? GG_VENDOR_AMD : GG_VENDOR_OTHER;
        if (files.vendor == GG_VENDOR_AMD && is_blocked(folder, "kfd"))
            files.blocked = "/dev/kfd";
    }
    close(folder);
    return files;
}

int gg_device_files_count(const struct gg_device_files *files)
{
    bool tells = files->vendor == GG_VENDOR_NVIDIA || files->vendor == GG_VENDOR_AMD;
    return tells ? (int)files->reachable : -1;
}
