/* The fuzz targets' properties, on seeded mixtures of their samples. */
#include "unit.h"

#include "../fuzz/targets.h"

#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 4000 };

START_TEST(properties_hold_for_shuffled_samples)
{
    const struct fuzz_target *target = fuzz_target_at((size_t)_i);
    size_t sample_length = strlen(target->sample);
    unsigned seed = 1;
    ck_assert_pstr_eq(target->check(target->sample, sample_length), NULL);
    for (int round = 0; round < ROUNDS; round++) {
        char *input = strdup(target->sample);
        size_t length =
            rand_r(&seed) % 4 ? sample_length : (size_t)rand_r(&seed) % sample_length + 1;
        for (int edits = rand_r(&seed) % 6; edits >= 0; edits--) {
            size_t to = (size_t)rand_r(&seed) % length;
            size_t from = (size_t)rand_r(&seed) % length;
            size_t room = length - (to > from ? to : from);
            memcpy(input + to, target->sample + from, (size_t)rand_r(&seed) % 12 % room);
            if (rand_r(&seed) % 3 == 0)
                input[to] = (char)rand_r(&seed);
        }
        const char *broken = target->check(input, length);
        ck_assert_msg(!broken, "%s: %s, for '%s'", target->name, broken,
                      gg_escaped_part(input, length).text);
        free(input);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, properties_hold_for_shuffled_samples, 0, (int)fuzz_target_count());
}
