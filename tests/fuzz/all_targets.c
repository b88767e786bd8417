/* Joins the arrays of all files of targets. CMake writes groups.inc from the files' names. */
#include "targets.h"

#define GROUP(name) extern const struct fuzz_target name[];
#include "groups.inc"
#undef GROUP

static const struct fuzz_target *const groups[] = {
#define GROUP(name) name,
#include "groups.inc"
#undef GROUP
    NULL};

const struct fuzz_target *fuzz_target_at(size_t index)
{
    for (const struct fuzz_target *const *group = groups; *group; group++)
        for (const struct fuzz_target *target = *group; target->name; target++)
            if (index-- == 0)
                return target;
    return NULL;
}

size_t fuzz_target_count(void)
{
    size_t count = 0;
    while (fuzz_target_at(count))
        count++;
    return count;
}
