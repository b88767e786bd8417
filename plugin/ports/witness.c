/*
 * A witness is a read lock on the state folder's parent. Nothing is written: the lock's offset
 * spells the folder's name (14 bits of a hash), the job (32 bits) and the first port (16 bits),
 * and its length is the number of ports.
 */
#include "gpuguard/ports/lease.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <unistd.h>

enum { JOB_SHIFT = 16, FOLDER_SHIFT = 48 };

static int open_parent(const char *state_dir, off_t *base)
{
    char path[PATH_MAX];
    gg_format(path, sizeof path, "%s", state_dir);
    *base = (off_t)((gg_hash(GG_HASH_START, gg_span(basename(path))) & 0x3fff) << FOLDER_SHIFT);
    return open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int gg_lease_witness(const char *state_dir, uint32_t job, struct gg_range range)
{
    off_t base;
    int parent = open_parent(state_dir, &base);
    struct flock lock = {
        .l_type = F_RDLCK,
        .l_start = base + ((off_t)job << JOB_SHIFT) + range.first,
        .l_len = range.last - range.first + 1,
    };
    if (parent >= 0)
        fcntl(parent, F_OFD_SETLK, &lock);
    return parent;
}

/* The lock that starts lowest in [start, end); its length is 0 if there is none. */
static struct flock lowest_lock(int parent, off_t start, off_t end)
{
    struct flock lowest = {0};
    for (unsigned tries = 0; start < end && tries < GG_LEASES_MAX; tries++) {
        struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = end - start};
        if (fcntl(parent, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
            break;
        lowest = lock;
        end = lock.l_start;
    }
    return lowest;
}

size_t gg_lease_witnesses(const char *state_dir, struct gg_lease *leases, size_t most)
{
    off_t base;
    int parent = open_parent(state_dir, &base);
    if (parent < 0)
        return 0;
    size_t count = 0;
    for (off_t next = base; count < most; count++) {
        struct flock lock = lowest_lock(parent, next, base + ((off_t)1 << FOLDER_SHIFT));
        if (lock.l_len <= 0 || lock.l_len > UINT16_MAX)
            break;
        unsigned first = (unsigned)(lock.l_start & UINT16_MAX);
        leases[count] = (struct gg_lease){.job = (uint32_t)(lock.l_start >> JOB_SHIFT),
                                          .range = {first, first + (unsigned)lock.l_len - 1}};
        next = lock.l_start + lock.l_len;
    }
    close(parent);
    return count;
}
