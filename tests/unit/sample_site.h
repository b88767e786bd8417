/* A made-up cluster, and the whole check at submission run against it. */
#pragma once

#include "unit.h"

#include "gpuguard/submit/advice.h"

/* cpu is the default. gpu has one node of a100:4 and two of v100:2, and plain has untyped GPUs. */
#define SAMPLE_CLUSTER                                                                             \
    GG_CLUSTER_HEADER "P\tcpu\t1\t\t9\nN\t9\t\n"                                                   \
                      "P\tgpu\t0\t\t3\nN\t1\ta100:4\tg=shard:8\nN\t2\tv100:2\n"                    \
                      "P\tplain\t0\t\t1\nN\t1\t:2\n"                                               \
                      "P\tmixed\t0\t\t2\nN\t1\t:1\nN\t1\t\n"                                       \
                      "P\twhole\t2\t\t1\nN\t1\t:2\n"                                               \
                      "P\tlending\t4\t\t1\nN\t1\t:2\n"                                             \
                      "P\tunseen\t32\t\t5\nN\t1\t:1\n"                                             \
                      "P\tmoved\t8\tgpu\t1\n"                                                      \
                      "P\tloop\t8\tloop\t1\nN\t1\t:1\n"                                            \
                      "R\tcourse\tgpu\nR\tanywhere\t\n" GG_CLUSTER_FOOTER

#define IN(names) .request.partitions = (names)

struct sample_job {
    const char *settings; /* words with blanks between, or NULL */
    const char *gres;     /* each is added to `request` */
    const char *gpus;
    const char *gpus_per_task;
    const char *gpus_per_socket;
    struct gg_request request;
    const char *script;
    struct gg_invocation invocation;
    const char *cluster; /* NULL for SAMPLE_CLUSTER, and empty for an unknown one */
    bool site_may_reroute;
    struct gg_scheduling scheduling;
    const char *groups;
};

struct sample_result {
    char codes[256];
    char text[8192]; /* all that the user is told */
    bool is_refused;
    bool needs_fresh_data;
    enum gg_certainty needs;
    bool is_exempt;
    bool may_be_exempt;
};

struct sample_result submit_sample(const struct sample_job *job);

/* The result lasts until the next call. NULL gives the defaults. */
const struct gg_settings *settings_from(const char *words);
