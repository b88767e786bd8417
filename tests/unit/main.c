#include "unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char scratch[] = "/dev/shm/gpuguard_unit.XXXXXX";

const char *codes_of(const struct gg_findings *findings)
{
    static char buffer[1024];
    struct gg_text text = GG_TEXT(buffer);
    for (size_t i = 0; i < findings->count; i++)
        gg_text_join(&text, ",", gg_code_name(findings->items[i].code));
    return buffer;
}

char **words_of(const char *text, char separator, int *count)
{
    static struct {
        char copy[8192];
        char *words[64];
    } slots[4];
    static size_t next;
    size_t slot = next++ % GG_COUNT(slots);
    int used = 0;
    gg_format(slots[slot].copy, sizeof slots[slot].copy, "%s", text);
    for (char *rest = slots[slot].copy; rest && text[0];)
        slots[slot].words[used++] = strsep(&rest, (char[]){separator, '\0'});
    slots[slot].words[used] = NULL;
    if (count)
        *count = used;
    return slots[slot].words;
}

const char *scratch_folder(void)
{
    static char path[64];
    gg_format(path, sizeof path, "%s/XXXXXX", scratch);
    ck_assert_ptr_nonnull(mkdtemp(path));
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

int main(int count, char **words)
{
    (void)count;
    if (!mkdtemp(scratch))
        return 2;
    Suite *suite = suite_create(words[0]);
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 300);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failed != 0;
}
