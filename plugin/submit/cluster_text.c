#include "gpuguard/submit/cluster.h"

#include <stdlib.h>
#include <string.h>

void gg_node_gpus(const char *gres, struct gg_text *gpus)
{
    for (struct gg_span rest = gg_span(gres), item; gg_span_next(&rest, ',', &item);) {
        /* The commas of (S:0,1) only yield items that do not start with gpu. */
        struct gg_span fields;
        struct gg_span field;
        gg_span_next(&item, '(', &fields);
        if (!gg_span_next(&fields, ':', &field) || !gg_span_is(field, "gpu"))
            continue;
        struct gg_span type = gg_span("");
        uint64_t count = 1;
        while (gg_span_next(&fields, ':', &field)) {
            bool is_count = !fields.at && gg_span_number(field, UINT32_MAX, &count);
            if (!is_count && !gg_span_is(field, "no_consume"))
                type = field;
        }
        if (count)
            gg_text_add(gpus, "%s%s:%u", gpus->length ? "," : "", GG_ESCAPED_SPAN(type),
                        (unsigned)count);
    }
}

static size_t split(char *line, char **fields, size_t most)
{
    size_t count = 0;
    while (line && count < most)
        fields[count++] = strsep(&line, "\t");
    return line ? 0 : count;
}

static bool read_record(struct gg_cluster *cluster, char *line, size_t *group_count)
{
    char *fields[5];
    size_t count = split(line, fields, GG_COUNT(fields));
    uint64_t flags;
    uint64_t nodes;
    if (count == 5 && strcmp(fields[0], "P") == 0 &&
        gg_span_number(gg_span(fields[2]), UINT16_MAX, &flags) &&
        gg_span_number(gg_span(fields[4]), UINT32_MAX, &nodes)) {
        cluster->partitions[cluster->partition_count++] = (struct gg_partition){
            fields[1], fields[3], (unsigned)flags, nodes, 0, cluster->groups + *group_count};
        return true;
    }
    if (count == 3 && strcmp(fields[0], "N") == 0 && cluster->partition_count &&
        gg_span_number(gg_span(fields[1]), UINT32_MAX, &nodes)) {
        cluster->groups[(*group_count)++] = (struct gg_node_group){nodes, fields[2]};
        cluster->partitions[cluster->partition_count - 1].group_count++;
        return true;
    }
    if (count == 3 && strcmp(fields[0], "R") == 0) {
        cluster->reservations[cluster->reservation_count++] =
            (struct gg_reservation){fields[1], fields[2]};
        return true;
    }
    return false;
}

static bool read_records(struct gg_cluster *cluster)
{
    size_t group_count = 0;
    for (char *rest = cluster->text; rest;) {
        if (strcmp(rest, GG_CLUSTER_FOOTER) == 0)
            return true;
        if (!read_record(cluster, strsep(&rest, "\n"), &group_count))
            return false;
    }
    return false;
}

struct gg_cluster *gg_cluster_parse(const char *text)
{
    struct gg_span body = gg_span(text);
    if (!gg_span_skip(&body, GG_CLUSTER_HEADER))
        return NULL;
    size_t lines = 1;
    for (const char *at = body.at; (at = strchr(at, '\n')); at++)
        lines++;
    struct gg_cluster *cluster = calloc(1, sizeof *cluster);
    if (!cluster)
        return NULL;
    cluster->text = strdup(body.at);
    cluster->partitions = calloc(lines, sizeof *cluster->partitions);
    cluster->reservations = calloc(lines, sizeof *cluster->reservations);
    cluster->groups = calloc(lines, sizeof *cluster->groups);
    if (cluster->text && cluster->partitions && cluster->reservations && cluster->groups &&
        read_records(cluster))
        return cluster;
    gg_cluster_free(cluster);
    return NULL;
}

void gg_cluster_free(struct gg_cluster *cluster)
{
    if (!cluster)
        return;
    free(cluster->text);
    free(cluster->partitions);
    free(cluster->reservations);
    free(cluster->groups);
    free(cluster);
}
