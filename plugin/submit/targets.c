#include "gpuguard/submit/judge.h"

#include <string.h>

static void add(struct gg_targets *targets, const struct gg_cluster *cluster,
                const struct gg_partition *partition)
{
    partition = gg_cluster_destination(cluster, partition);
    if (partition && targets->count < GG_COUNT(targets->partitions))
        targets->partitions[targets->count++] = partition;
    else
        targets->incomplete = true;
}

static void add_unknown(struct gg_targets *targets, const char *names)
{
    if (!names || !gg_format(targets->names, sizeof targets->names, "%s", names))
        return;
    for (char *rest = targets->names; rest && targets->count < GG_COUNT(targets->unknown);) {
        struct gg_partition *partition = &targets->unknown[targets->count];
        *partition =
            (struct gg_partition){.name = strsep(&rest, ","), .flags = GG_PARTITION_UNSEEN};
        if (partition->name[0])
            targets->partitions[targets->count++] = partition;
    }
}

static const struct gg_reservation *find_reservation(const struct gg_cluster *cluster,
                                                     const char *name)
{
    for (size_t i = 0; i < cluster->reservation_count; i++)
        if (strcmp(cluster->reservations[i].name, name) == 0)
            return &cluster->reservations[i];
    return NULL;
}

void gg_targets_find(const struct gg_submission *submission, struct gg_targets *targets)
{
    const struct gg_request *request = submission->request;
    const struct gg_cluster *cluster = submission->cluster;
    targets->count = 0;
    targets->origin = GG_NAMED;
    targets->incomplete = false;
    if (!cluster) {
        add_unknown(targets, request->partitions);
        return;
    }
    if (request->partitions) {
        for (struct gg_span rest = gg_span(request->partitions), name;
             gg_span_next(&rest, ',', &name);)
            if (name.length)
                add(targets, cluster, gg_cluster_partition(cluster, name));
        return;
    }
    /* Slurm looks a list of reservations up as one name, finds none, and takes the default. */
    if (request->reservation && !strchr(request->reservation, ',')) {
        const struct gg_reservation *reservation = find_reservation(cluster, request->reservation);
        if (!reservation || reservation->partition[0]) {
            targets->origin = GG_FROM_RESERVATION;
            add(targets, cluster,
                reservation ? gg_cluster_partition(cluster, gg_span(reservation->partition))
                            : NULL);
            return;
        }
    }
    targets->origin = GG_BY_DEFAULT;
    if (gg_cluster_default(cluster))
        add(targets, cluster, gg_cluster_default(cluster));
}
