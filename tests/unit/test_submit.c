#include "unit.h"

#include "gpuguard/submit/cache.h"
#include "gpuguard/submit/judge.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *gres;
    const char *type; /* NULL: it asks for nothing */
    uint64_t count;
} spellings[] = {
    {"gpu", "", 1},
    {"gres:gpu:2", "", 2},
    {"gres/gpu:a100:4", "a100", 4},
    {"gres/gres/gpu=3", "", 3},
    {"gres/gpu:a100=3", "a100", 3},
    {"gpu:2080ti", "2080ti", 1},
    {"gpu:1g.5gb", "1g.5gb", 1},
    {"gpu:1k", "", 1024},
    {"gpu:2KB", "", 2000},
    {"gpu:v100:(1", "v100", 0},
    {"nvme:5,shard:2", "", 2},
    {"cpu=4,gres/gpu=1", "", 1},
    {"gpu:99999999999999999p", "", UINT64_MAX},
    {"gpu:0", NULL, 0},
    {"gpu:a100:00", NULL, 0},
    {"gres/gpu=0", NULL, 0},
    {"None", NULL, 0},
    {"gpumem:4", NULL, 0},
    {"GPU:1", NULL, 0},
    {"nic:gpu:1", NULL, 0},
    {"", NULL, 0},
};

START_TEST(gres_in_every_spelling)
{
    struct gg_request request = {0};
    gg_request_add_gres(&request, GG_PER_NODE, gg_span(spellings[_i].gres));
    ck_assert_int_eq(gg_request_asks_for_gpu(&request), spellings[_i].type != NULL);
    ck_assert_str_eq(request.demands[0].type, spellings[_i].type ? spellings[_i].type : "");
    ck_assert_uint_eq(request.demands[0].count, spellings[_i].count);
}
END_TEST

static const char *const nodes[][2] = {
    {"gpu:a100:4(S:0,1),shard:8(S:0)", "a100:4"},
    {"gpu:2", ":2"},
    {"gpu", ":1"},
    {"gpu:0", ""},
    {"gpu:t4:no_consume:1,gpumem:8,gpu:1g.5gb:7", "t4:1,1g.5gb:7"},
    {"gpu:3090:2", "3090:2"},
};

START_TEST(a_nodes_gres)
{
    char buffer[64];
    struct gg_text gpus = GG_TEXT(buffer);
    gg_node_gpus(nodes[_i][0], &gpus);
    ck_assert_str_eq(buffer, nodes[_i][1]);
}
END_TEST

static const char summary[] = GG_CLUSTER_HEADER "P\tcpu\t1\t\t9\n"
                                                "P\tgpu\t0\t\t3\nN\t1\ta100:4\nN\t2\tv100:2\n"
                                                "P\tveiled\t32\t\t5\nN\t1\t:1\n"
                                                "P\tloop\t8\tloop\t1\nN\t1\t:1\n"
                                                "R\tcourse\tgpu\n" GG_CLUSTER_FOOTER;

START_TEST(a_summary_that_is_cut_anywhere_is_rejected)
{
    for (size_t length = 0; length < strlen(summary); length++) {
        char *part = strndup(summary, length);
        ck_assert_ptr_null(gg_cluster_parse(part));
        free(part);
    }
}
END_TEST

#define GPUS(scope_, type_, count_)                                                                \
    .demand_count = 1, .demands = {{.scope = (scope_), .type = {type_}, .count = (count_)}}

static const struct {
    const char *settings;
    struct gg_request request;
    const char *codes;
} verdicts[] = {
    {"", {0}, ""},
    {"", {.partitions = "cpu,gpu"}, "no-gpu-request"},
    {"", {.reservation = "course"}, "no-gpu-request"},
    {"", {.reservation = "course", .partitions = "cpu"}, ""},
    {"", {.partitions = "veiled,loop"}, ""},
    {"", {.partitions = "veiled", GPUS(GG_PER_NODE, "", 9)}, ""},
    {"", {.partitions = "gpu", GPUS(GG_PER_JOB, "", 8)}, ""},
    {"", {.partitions = "gpu", GPUS(GG_PER_JOB, "", 6), .max_nodes = 2}, ""},
    {"", {.partitions = "gpu", GPUS(GG_PER_JOB, "", 7), .max_nodes = 2}, "too-many-gpus"},
    {"", {.partitions = "gpu", GPUS(GG_PER_TASK, "v100", 1), .tasks = 5}, "too-many-gpus"},
    {"", {.partitions = "gpu", GPUS(GG_PER_NODE, "", 3), .min_nodes = 2}, "too-few-gpu-nodes"},
    {"", {.partitions = "gpu", GPUS(GG_PER_NODE, "", 1), .min_nodes = 4}, ""},
    {"", {.partitions = "cpu,gpu", GPUS(GG_PER_NODE, "", 1)}, ""},
    {"", {.partitions = "cpu,new", GPUS(GG_PER_NODE, "", 1)}, ""},
    {"max_cpus_per_gpu=4",
     {.partitions = "gpu", GPUS(GG_PER_JOB, "", 2), .tasks = 9},
     "too-many-cpus-per-gpu"},
    {"max_cpus_per_gpu=4",
     {.partitions = "gpu", GPUS(GG_PER_JOB, "", 2), .tasks = 9, .overcommit = true},
     ""},
    {"max_cpus_per_gpu=4",
     {.partitions = "gpu", GPUS(GG_PER_SOCKET, "", 1), .cpus_per_task = 9},
     ""},
    {"max_cpus_per_gpu=4", {.partitions = "gpu", .tasks_per_gpu = 5}, "too-many-cpus-per-gpu"},
    {"max_cpus_per_gpu=gpu:4",
     {.partitions = "gpu,veiled", GPUS(GG_PER_JOB, "", 1), .cpus_per_task = 9},
     ""},
    {"max_mem_per_gpu=10",
     {.partitions = "gpu", GPUS(GG_PER_TASK, "", 1), .tasks = 4, .mb_per_node = 40},
     ""},
    {"max_mem_per_gpu=10",
     {.partitions = "gpu", GPUS(GG_PER_TASK, "", 1), .tasks = 4, .mb_per_node = 41},
     "too-much-memory-per-gpu"},
    {"max_mem_per_gpu=10",
     {.partitions = "gpu",
      GPUS(GG_PER_TASK, "", 1),
      .tasks_per_node = 4,
      .min_nodes = 2,
      .mb_per_node = 40},
     ""},
};

START_TEST(verdicts_without_a_cluster)
{
    static struct gg_settings settings;
    static struct gg_targets targets;
    static struct gg_findings findings;
    int count;
    char **words = words_of(verdicts[_i].settings, ' ', &count);
    gg_settings_parse(&settings, count, words);
    struct gg_cluster *cluster = gg_cluster_parse(summary);
    struct gg_invocation invocation = {.variable_prefix = "SBATCH_"};
    struct gg_submission submission = {&settings, &verdicts[_i].request, &invocation, cluster,
                                       false};
    gg_findings_clear(&findings);
    gg_targets_find(&submission, &targets);
    gg_judge(&submission, &targets, &findings);
    ck_assert_str_eq(codes_of(&findings), verdicts[_i].codes);
    gg_cluster_free(cluster);
}
END_TEST

static const struct {
    const char *text;
    size_t line;
    enum gg_ignored_why why;
} scripts[] = {
    {"##SBATCH -G1\nx\n#SBATCH -G2\n", 3, GG_AFTER_COMMAND},
    {"\t#SBATCH\t--gres\t\"gpu:1\"\r\n", 1, GG_INDENTED},
    {"#sbatch --gpus-per-node=2", 1, GG_MISSPELT},
    {"SBATCH --gres=gpu", 1, GG_MISSPELT},
    {"#!SBATCH --gres=gpu", 1, GG_MISSPELT},
    {"\xc2\xa0#SBATCH --gres=gpu", 1, GG_MISSPELT},
    {"# #SBATCH --gres=nvme:1,gpu:1", 1, GG_COMMENTED_OUT},
    {"##SBATCH --gres=gpu:0\n##SBATCH --mem-per-gpu=1\n#PBS -l ngpus=0", 0, GG_NOTHING_IGNORED},
    {"# run with sbatch --gres=gpu:1\nsbatch -G1 next.sh\n#SBATCH -J x # -G1", 0,
     GG_NOTHING_IGNORED},
    {"#SBATCH hetjob\n# SBATCH -G1\n", 0, GG_NOTHING_IGNORED},
};

START_TEST(ignored_requests)
{
    struct gg_ignored found =
        gg_script_find_ignored(&(struct gg_script){"x", gg_span(scripts[_i].text)}, 0);
    ck_assert_int_eq(found.why, scripts[_i].why);
    ck_assert_uint_eq(found.line, scripts[_i].line);
}
END_TEST

static bool is_cached(const char *parent, uint64_t key, time_t age)
{
    char *text = gg_cache_read(parent, key, time(NULL) + age);
    bool found = text != NULL;
    free(text);
    return found;
}

START_TEST(the_cache_expires_and_keeps_clusters_apart)
{
    const char *parent = scratch_folder();
    gg_cache_write(parent, 1, summary);
    gg_cache_write(parent, 2, "");
    ck_assert(is_cached(parent, 1, 200) && is_cached(parent, 2, 0));
    ck_assert(!is_cached(parent, 1, 301) && !is_cached(parent, 2, 31));
    ck_assert(!is_cached(parent, 1, -60) && !is_cached(parent, 3, 0));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, gres_in_every_spelling, spellings);
    ADD_TABLE(tests, a_nodes_gres, nodes);
    tcase_add_test(tests, a_summary_that_is_cut_anywhere_is_rejected);
    ADD_TABLE(tests, verdicts_without_a_cluster, verdicts);
    ADD_TABLE(tests, ignored_requests, scripts);
    tcase_add_test(tests, the_cache_expires_and_keeps_clusters_apart);
}
