#include "unit.h"

#include "gpuguard/base/child.h"
#include "gpuguard/base/event.h"
#include "gpuguard/base/policy.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *value, *escaped, *json, *lua, *shell;
} quotings[] = {
    {"a-b", "a-b", "\"a-b\"", "\"a-b\"", "a-b"},
    {"", "", "\"\"", "\"\"", "$''"},
    {"caf\xc3\xa9 %n", "caf\xc3\xa9 %n", "\"caf\xc3\xa9 %n\"", "\"caf\xc3\xa9 %n\"",
     "$'caf\xc3\xa9 %n'"},
    {"\n1\x1b", "\\x0a1\\x1b", "\"\\u000a1\\u001b\"", "\"\\0101\\027\"", "$'\\x0a1\\x1b'"},
    {"'\"\\$(x)", "'\"\\$(x)", "\"'\\\"\\\\$(x)\"", "\"'\\\"\\\\$(x)\"", "$'\\'\"\\\\$(x)'"},
    {"\xc2\x9b", "\\xc2\\x9b", "\"\\ufffd\\ufffd\"", "\"\\194\\155\"", "$'\\xc2\\x9b'"},
    {"\xc0\xaf", "\\xc0\\xaf", "\"\\ufffd\\ufffd\"", "\"\\192\\175\"", "$'\\xc0\\xaf'"},
};

START_TEST(text_stays_text)
{
    char buffer[64];
    struct gg_text text = GG_TEXT(buffer);
    ck_assert_str_eq(gg_escaped(quotings[_i].value).text, quotings[_i].escaped);
    gg_text_add_json(&text, quotings[_i].value);
    ck_assert_str_eq(buffer, quotings[_i].json);
    text = GG_TEXT(buffer);
    gg_text_add_lua(&text, quotings[_i].value);
    ck_assert_str_eq(buffer, quotings[_i].lua);
    text = GG_TEXT(buffer);
    gg_text_add_shell(&text, quotings[_i].value);
    ck_assert_str_eq(buffer, quotings[_i].shell);
}
END_TEST

START_TEST(long_text_is_cut_and_says_so)
{
    char small[4];
    char large[1000] = "";
    ck_assert(!gg_format(small, sizeof small, "%s", "abcd"));
    ck_assert_str_eq(small, "abc");
    memset(large, 'x', sizeof large - 1);
    ASSERT_HAS(gg_escaped(large).text, "xx...");
}
END_TEST

static const struct {
    const char *text;
    uint64_t megabytes;
} sizes[] = {{"64", 64}, {"2G", 2048}, {"2gb", 2048}, {"1TiB", 1048576},
             {"1K", 1},  {"1.5G", 0},  {"G", 0},      {"2X", 0}};

START_TEST(sizes_are_read_as_slurm_writes_them)
{
    uint64_t megabytes = 0;
    ck_assert_int_eq(gg_span_megabytes(gg_span(sizes[_i].text), &megabytes),
                     sizes[_i].megabytes > 0);
    ck_assert_uint_eq(megabytes, sizes[_i].megabytes);
}
END_TEST

static struct gg_settings settings;

static int parse(const char *line)
{
    int count;
    char **words = words_of(line, ' ', &count);
    return gg_settings_parse(&settings, count, words);
}

START_TEST(defaults)
{
    ck_assert_int_eq(parse(""), 0);
    ck_assert(settings.submit == GG_ENFORCE && settings.launch == GG_WARN && !settings.partitions);
    ck_assert(settings.ports.first == 25000 && settings.ports.last == 29399 &&
              settings.ports_per_job == 10);
    ck_assert_uint_eq(settings.port_vars, GG_VARS_JUPYTER | GG_VARS_VISDOM | GG_VARS_TENSORBOARD);
    ck_assert_uint_eq(settings.probe_timeout, 60);
    ck_assert_str_eq(settings.state_dir, "/run/gpuguard");
}
END_TEST

START_TEST(settings_as_people_type_them)
{
    ck_assert_int_eq(parse("Hide_GPUs=True suggest='--gpus=1' ports=OFF exempt_qos=none "
                           "max_cpus_per_gpu=none launch=Log\r"),
                     0);
    ck_assert(settings.hide_gpus && settings.launch == GG_LOG && !settings.ports.first &&
              !settings.max_cpus_per_gpu);
    ck_assert_str_eq(settings.suggest, "--gpus=1");
    ck_assert_str_eq(settings.exempt.qos, "none");
}
END_TEST

static const struct {
    const char *line, *expected;
} invalid[] = {
    {"partition=gpu", "did you mean partitions="},
    {"hide-gpus=yes", "did you mean hide_gpus="},
    {"launch=wran", "did you mean launch=warn"},
    {"port_vars=jupiter", "port_vars=jupyter"},
    {"exempt_users=a, b", "no space"},
    {"submit = warn", "no space"},
    {"exempt_users=a exempt_users=b", "given twice"},
    {"probe_timeout=60s", "from 1 to 3600"},
    {"ports=80-90", "between 1024"},
    {"ports=30000-20000", "FIRST-LAST"},
    {"ports=25000-25003", "smaller than ports_per_job"},
    {"ports_per_job=3", "from 4 to 1000"},
    {"state_dir=run", "absolute"},
    {"state_dir=/", "absolute"},
    {"partitions=", "needs a value"},
    {"max_cpus_per_gpu=0", "such as 16"},
    {"max_mem_per_gpu=gpu:1.5G", "such as 64G"},
};

START_TEST(an_invalid_setting_is_named_and_ends_enforcement)
{
    char line[200];
    gg_format(line, sizeof line, "hide_gpus=yes %s%s", invalid[_i].line,
              strstr(invalid[_i].line, "launch") ? "" : " launch=enforce");
    ck_assert_int_eq(parse(line), -1);
    ASSERT_HAS(settings.problem, invalid[_i].expected);
    ck_assert(settings.submit == GG_LOG && settings.launch == GG_WARN && !settings.hide_gpus);
}
END_TEST

START_TEST(a_line_past_the_limit_is_refused)
{
    char line[GG_SETTINGS_MAX + 100] = "help_url=";
    memset(line + strlen(line), 'x', GG_SETTINGS_MAX);
    ck_assert_int_eq(parse(line), -1);
    ASSERT_HAS(settings.problem, "longer than 4096");
}
END_TEST

START_TEST(a_partitions_own_cap_beats_the_general_one)
{
    ck_assert_uint_eq(gg_cap_for("8,a*:32", false, "a100"), 32);
    ck_assert_uint_eq(gg_cap_for("a*:32,8", false, "gpu"), 8);
    ck_assert_uint_eq(gg_cap_for("a*:1G", true, "gpu"), 0);
}
END_TEST

static int behave(void *how)
{
    if (*(char *)how == 'h')
        pause();
    return *(char *)how == 'k' ? raise(SIGKILL) : 7;
}

START_TEST(a_child_ends_in_one_of_three_ways)
{
    struct gg_child_result result = gg_child_run(behave, "exit", 60000);
    ck_assert(result.end == GG_CHILD_EXITED && result.status == 7);
    result = gg_child_run(behave, "kill", 60000);
    ck_assert(result.end == GG_CHILD_CRASHED && result.status == SIGKILL);
    ck_assert_int_eq(gg_child_run(behave, "hang", 20).end, GG_CHILD_TIMED_OUT);
}
END_TEST

START_TEST(findings_grow_and_a_long_one_says_that_it_was_cut)
{
    struct gg_findings findings = {0};
    for (int i = 0; i < 1000; i++)
        gg_advise(gg_add_finding(&findings, GG_ECC_ERRORS, "%d", i), "%2000d", i);
    ck_assert_uint_eq(findings.count, 1000);
    ck_assert_str_eq(findings.items[999].seen, "999");
    ASSERT_HAS(findings.items[999].advice, " ...");
    gg_findings_clear(&findings);
}
END_TEST

START_TEST(growing_text_keeps_everything_and_a_cut_keeps_characters_whole)
{
    char small[8];
    struct gg_text text = gg_text_growing();
    for (int i = 0; i < 1000; i++)
        gg_text_add(&text, "%5d", i);
    ck_assert(!text.cut && text.length == 5000);
    ck_assert_str_eq(text.data + 4990, "  998  999");
    gg_text_free(&text);
    text = GG_TEXT(small);
    gg_text_add(&text, "abc\xc3\xa9ghijk");
    gg_text_mark_cut(&text);
    ck_assert_str_eq(small, "abc...");
}
END_TEST

START_TEST(an_event_has_whole_values_and_an_outcome)
{
    char partitions[5000] = "";
    memset(partitions, 'p', 900);
    struct gg_event event = {.kind = GG_EVENT_REFUSED,
                             .outcome = GG_OUTCOME_REFUSED,
                             .user = "a b\n",
                             .partition = partitions};
    struct gg_text line = gg_text_growing();
    gg_event_format(&event, &line);
    ASSERT_HAS(line.data, "event=refused user=\"a b\\\\x0a\" partition=ppp");
    ASSERT_HAS(line.data, partitions);
    ASSERT_HAS(line.data, "ppp outcome=refused");
    gg_text_free(&line);
    memset(partitions, 'p', sizeof partitions - 1);
    gg_event_format(&event, &line);
    ASSERT_HAS(line.data, "ppp... outcome=refused");
    gg_text_free(&line);
}
END_TEST

START_TEST(an_exempt_partition_has_no_rules_at_submission_and_keeps_its_launch_check)
{
    parse("exempt_partitions=viz* require_type=yes max_cpus_per_gpu=4 launch=enforce");
    struct gg_policy policy = gg_policy_for(&settings, "viz1");
    ck_assert(policy.is_exempt && !policy.require_type && !policy.max_cpus_per_gpu);
    ck_assert(policy.exclusive == GG_EXCLUSIVE_ALLOW && policy.launch == GG_ENFORCE);
    policy = gg_policy_for(&settings, "gpu");
    ck_assert(!policy.is_exempt && policy.require_type && policy.max_cpus_per_gpu == 4);
    ck_assert(policy.exclusive == GG_EXCLUSIVE_WARN && policy.may_stop);
    parse("nonsense");
    ck_assert(!gg_policy_for(&settings, NULL).may_stop);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, text_stays_text, quotings);
    tcase_add_test(tests, long_text_is_cut_and_says_so);
    ADD_TABLE(tests, sizes_are_read_as_slurm_writes_them, sizes);
    tcase_add_test(tests, defaults);
    tcase_add_test(tests, settings_as_people_type_them);
    ADD_TABLE(tests, an_invalid_setting_is_named_and_ends_enforcement, invalid);
    tcase_add_test(tests, a_line_past_the_limit_is_refused);
    tcase_add_test(tests, a_partitions_own_cap_beats_the_general_one);
    tcase_add_test(tests, a_child_ends_in_one_of_three_ways);
    tcase_add_test(tests, findings_grow_and_a_long_one_says_that_it_was_cut);
    tcase_add_test(tests, growing_text_keeps_everything_and_a_cut_keeps_characters_whole);
    tcase_add_test(tests, an_event_has_whole_values_and_an_outcome);
    tcase_add_test(tests,
                   an_exempt_partition_has_no_rules_at_submission_and_keeps_its_launch_check);
}
