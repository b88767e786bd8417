/* Look-ups of groups and accounts that fail or hang, as BROKEN_NAMES says. For LD_PRELOAD. */
#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void hang_if_told(void)
{
    const char *how = getenv("BROKEN_NAMES");
    if (how && strcmp(how, "hang") == 0)
        for (;;)
            pause();
}

struct group *getgrgid(gid_t gid)
{
    (void)gid;
    hang_if_told();
    errno = EIO;
    return NULL;
}

int slurm_load_assoc_mgr_info(void *request, void **answer)
{
    (void)request;
    (void)answer;
    hang_if_told();
    return -1;
}
