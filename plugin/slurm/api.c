#include "api.h"

#include "gpuguard/slurm/controller.h"
#include "gpuguard/slurm/site.h"

#include <stdlib.h>
#include <string.h>

struct question {
    int (*work)(void *);
    void *context;
};

const slurm_conf_t *gg_slurm_conf(void)
{
    static const slurm_conf_t *conf;
    if (!conf)
        conf = dlsym(RTLD_DEFAULT, "slurm_conf");
    return conf;
}

static bool load_library(void)
{
    if (!dlopen(GG_SLURM_LIBRARY_DIR "/" GG_SLURM_SONAME, RTLD_LAZY | RTLD_GLOBAL) &&
        !dlopen(GG_SLURM_SONAME, RTLD_LAZY | RTLD_GLOBAL))
        return false;
    __typeof__(&slurm_init) init = GG_SLURM(slurm_init);
    if (init)
        init(NULL);
    return init != NULL;
}

static int ask(void *context)
{
    const struct question *question = context;
    return gg_slurm_conf() || load_library() ? question->work(question->context) : 1;
}

bool gg_slurm_ask(int (*work)(void *), void *context, unsigned milliseconds)
{
    struct question question = {work, context};
    struct gg_child_result result = gg_child_run(ask, &question, milliseconds);
    return result.end == GG_CHILD_EXITED && result.status == 0;
}

bool gg_slurm_ask_about(int (*work)(void *), void *question, size_t size)
{
    void *shared = gg_shared_new(size);
    if (!shared)
        return false;
    memcpy(shared, question, size);
    bool is_answered = gg_slurm_ask(work, shared, GG_CONTROLLER_WAIT_MS);
    if (is_answered)
        memcpy(question, shared, size);
    gg_shared_free(shared, size);
    return is_answered;
}

bool gg_slurm_read_list(void *list, struct gg_items *items)
{
    *items = (struct gg_items){0};
    if (!list)
        return true;
    __typeof__(&slurm_list_count) count = GG_SLURM(slurm_list_count);
    __typeof__(&slurm_list_iterator_create) start = GG_SLURM(slurm_list_iterator_create);
    __typeof__(&slurm_list_next) next = GG_SLURM(slurm_list_next);
    if (!count || !start || !next)
        return false;
    items->all = calloc((size_t)count(list) + 1, sizeof *items->all);
    void *position = start(list);
    for (void *item; items->all && (item = next(position));)
        items->all[items->count++] = item;
    return items->all != NULL;
}

struct gg_label gg_slurm_release(void)
{
    struct gg_label release;
    gg_format(release.text, sizeof release.text, "%02d.%02d",
              SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER), SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER));
    return release;
}
