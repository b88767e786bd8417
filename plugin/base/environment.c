#include "gpuguard/base/environment.h"

#include "gpuguard/base/text.h"

#include <string.h>

const char *gg_env(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}

void gg_env_change(struct gg_env_changes *changes, const char *name, const char *value)
{
    if (changes->count == GG_COUNT(changes->items))
        return;
    struct gg_env_change *change = &changes->items[changes->count++];
    change->name = name;
    change->remove = !value || !gg_format(change->value, sizeof change->value, "%s", value);
}

void gg_env_change_number(struct gg_env_changes *changes, const char *name, unsigned value)
{
    char digits[16];
    gg_format(digits, sizeof digits, "%u", value);
    gg_env_change(changes, name, digits);
}
