/* libFuzzer's entry points. FUZZ_TARGET names the target; without it, this lists them. */
#include "targets.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct fuzz_target *target;

int LLVMFuzzerInitialize(const int *count, char ***words)
{
    (void)count;
    (void)words;
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; i < fuzz_target_count(); i++) {
        if (!name)
            puts(fuzz_target_at(i)->name);
        else if (strcmp(name, fuzz_target_at(i)->name) == 0)
            target = fuzz_target_at(i);
    }
    if (target && getenv("FUZZ_PRINT_SAMPLE"))
        printf("%s", target->sample);
    if (!target || getenv("FUZZ_PRINT_SAMPLE"))
        exit(name && !target);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    const char *broken = target->check((const char *)data, length);
    if (broken) {
        (void)fprintf(stderr, "broken property: %s\n", broken);
        abort();
    }
    return 0;
}
