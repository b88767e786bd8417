/* A name service that fails or hangs for groups, as BROKEN_NAMES says. Load it with LD_PRELOAD. */
#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct group *getgrgid(gid_t gid)
{
    const char *how = getenv("BROKEN_NAMES");
    (void)gid;
    if (how && strcmp(how, "hang") == 0)
        for (;;)
            pause();
    errno = EIO;
    return NULL;
}
