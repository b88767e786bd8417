/* Each test file defines add_tests; main.c runs them. */
#pragma once

#include "gpuguard/base/findings.h"

#include <check.h>

void add_tests(TCase *tests);

#define ADD_TABLE(tests, test, table) tcase_add_loop_test(tests, test, 0, (int)GG_COUNT(table))
#define ASSERT_HAS(text, part) ck_assert_msg(strstr(text, part), "'%s' lacks '%s'", text, part)

/* The codes of `findings`, joined by commas. */
const char *codes_of(const struct gg_findings *findings);
/* Splits `text` at `separator` into a NULL-terminated array that lasts until the fourth next call.
 */
char **words_of(const char *text, char separator, int *count);
/* A new folder, removed when the run ends. */
const char *scratch_folder(void);
