/*
 * Stands in for another SPANK plugin of the site's. Words on its plugstack line are NAME=VALUE, set
 * in every task. --container-image=MINOR gives root's task a /dev with only that GPU, and numbers
 * it 0, as a container runtime does.
 */
#include <sched.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

SPANK_PLUGIN(container, 1)

static char gpu_file[64];

static int take_image(int id, const char *value, int remote)
{
    (void)id;
    (void)remote;
    return snprintf(gpu_file, sizeof gpu_file, "/dev/nvidia%s", value) < 0;
}

int slurm_spank_init(spank_t spank, int count, char **words)
{
    static struct spank_option option = {"container-image", "MINOR", "A stand-in container.", 1, 0,
                                         take_image};
    (void)count;
    (void)words;
    return spank_option_register(spank, &option) == ESPANK_SUCCESS ? 0 : -1;
}

/* 240 is a major number for local use, so no driver answers to it. */
static int enter_container(void)
{
    return unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
           mount("none", "/dev", "tmpfs", 0, NULL) ||
           mknod("/dev/null", S_IFCHR | 0666, makedev(1, 3)) ||
           mknod("/dev/nvidiactl", S_IFCHR | 0666, makedev(240, 255)) ||
           mknod(gpu_file, S_IFCHR | 0666, makedev(240, 0));
}

int slurm_spank_task_init(spank_t spank, int count, char **words)
{
    for (int i = 0; i < count; i++) {
        char *value = words[i];
        const char *name = strsep(&value, "=");
        spank_setenv(spank, name, value, 1);
    }
    if (!gpu_file[0])
        return 0;
    spank_setenv(spank, "CUDA_VISIBLE_DEVICES", "0", 1);
    return enter_container() ? -1 : 0;
}
