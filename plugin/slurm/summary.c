#include "gpuguard/slurm/controller.h"

#include "api.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A partition with more kinds of node counts as unseen, and nothing is decided from its nodes. */
enum { GROUPS_MAX = 256 };

struct query {
    bool with_reservations;
    char *text;
};

struct tally {
    size_t group_count;
    struct {
        const char *gres; /* the last node's, which the next one usually repeats */
        char gpus[512];
        unsigned nodes;
    } groups[GROUPS_MAX];
    size_t last;
    unsigned seen;
    bool overflowed;
};

static void tally_node(struct tally *tally, const node_info_t *node)
{
    /* A node that the controller withholds comes as a blank record. */
    if (!node->name && !node->gres)
        return;
    tally->seen++;
    if (!node->gres)
        return;
    if (tally->group_count && strcmp(tally->groups[tally->last].gres, node->gres) == 0) {
        tally->groups[tally->last].nodes++;
        return;
    }
    char buffer[sizeof tally->groups[0].gpus];
    struct gg_text gpus = GG_TEXT(buffer);
    gg_node_gpus(node->gres, &gpus);
    size_t index = 0;
    while (index < tally->group_count && strcmp(tally->groups[index].gpus, buffer) != 0)
        index++;
    tally->overflowed |= gpus.cut || index == GROUPS_MAX;
    if (!gpus.length || tally->overflowed)
        return;
    if (index == tally->group_count) {
        memcpy(tally->groups[index].gpus, buffer, gpus.length + 1);
        tally->groups[tally->group_count++].nodes = 0;
    }
    tally->groups[index].gres = node->gres;
    tally->groups[index].nodes++;
    tally->last = index;
}

static bool restricts(const char *allowed)
{
    return allowed && allowed[0] && strcasecmp(allowed, "ALL") != 0;
}

static unsigned flags_of(const partition_info_t *partition)
{
    unsigned flags = 0;
    if (partition->flags & PART_FLAG_DEFAULT)
        flags |= GG_PARTITION_DEFAULT;
    if (partition->max_share == 0)
        flags |= GG_PARTITION_WHOLE_NODES;
    if (partition->max_cpus_per_node && partition->max_cpus_per_node < NO_VAL)
        flags |= GG_PARTITION_LENDS_CPUS;
    if (!(partition->state_up & PARTITION_SUBMIT))
        flags |= GG_PARTITION_CLOSED;
    if ((partition->flags & (PART_FLAG_HIDDEN | PART_FLAG_ROOT_ONLY | PART_FLAG_REQ_RESV)) ||
        restricts(partition->allow_groups) || restricts(partition->allow_accounts))
        flags |= GG_PARTITION_PRIVATE;
    return flags;
}

static const char *field(const char *value)
{
    return value && !strpbrk(value, "\t\n") ? value : "";
}

static void add_partition(struct gg_text *text, const partition_info_t *partition,
                          const node_info_msg_t *nodes, struct tally *tally)
{
    tally->group_count = tally->seen = 0;
    tally->overflowed = false;
    for (const int32_t *run = partition->node_inx; run && run[0] >= 0; run += 2)
        for (int32_t i = run[0]; i <= run[1] && (uint32_t)i < nodes->record_count; i++)
            tally_node(tally, &nodes->node_array[i]);
    bool unseen = tally->overflowed || tally->seen < partition->total_nodes;
    gg_text_add(text, "P\t%s\t%u\t%s\t%u\n", field(partition->name),
                flags_of(partition) | (unseen ? GG_PARTITION_UNSEEN : 0U),
                field(partition->alternate), unseen ? partition->total_nodes : tally->seen);
    for (size_t i = 0; i < tally->group_count; i++)
        gg_text_add(text, "N\t%u\t%s\n", tally->groups[i].nodes, tally->groups[i].gpus);
}

static void add_reservations(struct gg_text *text)
{
    __typeof__(&slurm_load_reservations) load = GG_SLURM(slurm_load_reservations);
    reserve_info_msg_t *reservations;
    if (!load || load(0, &reservations) != SLURM_SUCCESS)
        return;
    for (uint32_t i = 0; i < reservations->record_count; i++)
        gg_text_add(text, "R\t%s\t%s\n", field(reservations->reservation_array[i].name),
                    field(reservations->reservation_array[i].partition));
}

/* Frees nothing: the child ends right after. */
static int describe(void *context)
{
    const struct query *query = context;
    __typeof__(&slurm_load_partitions) load_partitions = GG_SLURM(slurm_load_partitions);
    __typeof__(&slurm_load_node) load_nodes = GG_SLURM(slurm_load_node);
    partition_info_msg_t *partitions;
    node_info_msg_t *nodes;
    if (!load_partitions || !load_nodes ||
        load_partitions(0, &partitions, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS ||
        load_nodes(0, &nodes, SHOW_ALL | SHOW_LOCAL | SHOW_FUTURE) != SLURM_SUCCESS)
        return 1;
    struct tally tally;
    struct gg_text text = gg_text_in(query->text, GG_CLUSTER_TEXT_MAX);
    gg_text_add(&text, GG_CLUSTER_HEADER);
    for (uint32_t i = 0; i < partitions->record_count; i++)
        add_partition(&text, &partitions->partition_array[i], nodes, &tally);
    if (query->with_reservations)
        add_reservations(&text);
    gg_text_add(&text, GG_CLUSTER_FOOTER);
    return text.cut;
}

char *gg_controller_describe(bool with_reservations)
{
    struct query query = {with_reservations, gg_shared_new(GG_CLUSTER_TEXT_MAX)};
    bool answered = query.text && gg_slurm_ask(describe, &query, GG_CONTROLLER_WAIT_MS);
    char *text = answered ? strdup(query.text) : NULL;
    gg_shared_free(query.text, GG_CLUSTER_TEXT_MAX);
    return text;
}
