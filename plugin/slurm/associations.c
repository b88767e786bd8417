#include "associations.h"

#include "api.h"

#include <inttypes.h>
#include <slurm/slurmdb.h>
#include <stdlib.h>
#include <string.h>

struct items {
    size_t count;
    void **all;
};

struct database {
    const assoc_mgr_info_msg_t *message;
    struct items associations; /* by id */
    struct items qos;
    struct items users;
};

/* The types of lists have other names in each release. */
static bool read_list(void *list, struct items *items)
{
    __typeof__(&slurm_list_count) count = GG_SLURM(slurm_list_count);
    __typeof__(&slurm_list_iterator_create) start = GG_SLURM(slurm_list_iterator_create);
    __typeof__(&slurm_list_next) next = GG_SLURM(slurm_list_next);
    *items = (struct items){0};
    if (!list)
        return true;
    if (!count || !start || !next)
        return false;
    items->all = calloc((size_t)count(list) + 1, sizeof *items->all);
    void *position = start(list);
    for (void *item; items->all && (item = next(position));)
        items->all[items->count++] = item;
    return items->all != NULL;
}

static int by_id(const void *left, const void *right)
{
    uint32_t first = (*(slurmdb_assoc_rec_t *const *)left)->id;
    uint32_t second = (*(slurmdb_assoc_rec_t *const *)right)->id;
    return (first > second) - (first < second);
}

static bool load(const char *user, struct database *database)
{
    __typeof__(&slurm_load_assoc_mgr_info) ask = GG_SLURM(slurm_load_assoc_mgr_info);
    __typeof__(&slurm_list_create) create = GG_SLURM(slurm_list_create);
    __typeof__(&slurm_list_append) append = GG_SLURM(slurm_list_append);
    assoc_mgr_info_request_msg_t request = {.flags = ASSOC_MGR_INFO_FLAG_ASSOC |
                                                     ASSOC_MGR_INFO_FLAG_QOS};
    assoc_mgr_info_msg_t *message = NULL;
    char name[256];
    if (!ask || !create || !append)
        return false;
    if (user) {
        gg_format(name, sizeof name, "%s", user);
        request.flags |= ASSOC_MGR_INFO_FLAG_USERS;
        request.user_list = create(NULL);
        append(request.user_list, name);
    }
    if (ask(&request, &message) != SLURM_SUCCESS || !message ||
        !read_list(message->assoc_list, &database->associations) ||
        !read_list(message->qos_list, &database->qos) ||
        !read_list(message->user_list, &database->users))
        return false;
    database->message = message;
    if (database->associations.count)
        qsort(database->associations.all, database->associations.count, sizeof(void *), by_id);
    return true;
}

/* NULL at the root, and where PrivateData hides the parent. */
static const slurmdb_assoc_rec_t *parent_of(const struct database *database,
                                            const slurmdb_assoc_rec_t *association)
{
    const slurmdb_assoc_rec_t *wanted = &(slurmdb_assoc_rec_t){.id = association->parent_id};
    slurmdb_assoc_rec_t *const *found = bsearch(
        &wanted, database->associations.all, database->associations.count, sizeof(void *), by_id);
    return found ? *found : NULL;
}

static const char *qos_name(const struct database *database, uint64_t id)
{
    for (size_t i = 0; i < database->qos.count; i++) {
        const slurmdb_qos_rec_t *qos = database->qos.all[i];
        if (qos->id == id)
            return qos->name;
    }
    return NULL;
}

/* As Slurm chooses: the default, else the only one allowed. NULL leaves it to the cluster's. */
static const char *own_qos(const struct database *database, const slurmdb_assoc_rec_t *association)
{
    uint64_t id = association->def_qos_id;
    struct items allowed = {0};
    if (!qos_name(database, id) && read_list(association->qos_list, &allowed) && allowed.count == 1)
        gg_span_number(gg_span(allowed.all[0]), UINT32_MAX, &id);
    free(allowed.all);
    return qos_name(database, id);
}

static void add_amounts(struct gg_text *list, const struct database *database,
                        const uint64_t *amounts, uint32_t count)
{
    for (uint32_t i = 0; amounts && i < count && i < database->message->tres_cnt; i++)
        if (amounts[i] < NO_VAL64)
            gg_text_add(list, "%s%s=%" PRIu64, list->length ? "," : "",
                        database->message->tres_names[i], amounts[i]);
}

static const char *unless_empty(const struct gg_text *text)
{
    return text->length ? text->data : NULL;
}

static uint64_t minutes(uint32_t limit)
{
    return limit < NO_VAL ? limit : 0;
}

static void add_association(struct gg_text *text, const struct database *database,
                            const slurmdb_assoc_rec_t *association, const char *qos)
{
    enum { DEEPEST = 64 };
    struct gg_text parents = gg_text_growing();
    struct gg_text most = gg_text_growing();
    struct gg_text most_per_node = gg_text_growing();
    uint32_t count = association->usage ? association->usage->tres_cnt : 0;
    add_amounts(&most, database, association->max_tres_ctld, count);
    add_amounts(&most_per_node, database, association->max_tres_pn_ctld, count);
    const slurmdb_assoc_rec_t *above = association;
    for (int depth = 0; above && depth < DEEPEST; depth++, above = parent_of(database, above)) {
        add_amounts(&most, database, above->grp_tres_ctld,
                    above->usage ? above->usage->tres_cnt : 0);
        /* Every account is below root, so a glob such as r* must not match that. */
        if (above->parent_id && above->acct && strcmp(above->acct, association->acct) != 0)
            gg_text_join(&parents, ",", above->acct);
    }
    char uid[16];
    gg_format(uid, sizeof uid, "%u", association->uid);
    bool has_partition = association->partition && association->partition[0];
    gg_write_association(text, &(struct gg_association){
                                   .account = association->acct,
                                   .parents = unless_empty(&parents),
                                   .user = association->user ? uid : NULL,
                                   .partition = has_partition ? association->partition : NULL,
                                   .qos = qos,
                                   .limits = {unless_empty(&most), unless_empty(&most_per_node),
                                              NULL, minutes(association->max_wall_pj)},
                               });
    gg_text_free(&parents);
    gg_text_free(&most);
    gg_text_free(&most_per_node);
}

static void add_qos(struct gg_text *text, const struct database *database,
                    const slurmdb_qos_rec_t *qos)
{
    struct gg_text most = gg_text_growing();
    struct gg_text most_per_node = gg_text_growing();
    struct gg_text least = gg_text_growing();
    uint32_t count = qos->usage ? qos->usage->tres_cnt : 0;
    add_amounts(&most, database, qos->max_tres_pj_ctld, count);
    add_amounts(&most, database, qos->max_tres_pu_ctld, count);
    add_amounts(&most, database, qos->max_tres_pa_ctld, count);
    add_amounts(&most, database, qos->grp_tres_ctld, count);
    add_amounts(&most_per_node, database, qos->max_tres_pn_ctld, count);
    add_amounts(&least, database, qos->min_tres_pj_ctld, count);
    gg_write_qos(text, &(struct gg_qos){qos->name,
                                        {unless_empty(&most), unless_empty(&most_per_node),
                                         unless_empty(&least), minutes(qos->max_wall_pj)}});
    gg_text_free(&most);
    gg_text_free(&most_per_node);
    gg_text_free(&least);
}

static void add_all(const struct database *database, bool is_for_user, struct gg_cluster *cluster,
                    struct gg_text *text)
{
    cluster->has_accounts = true;
    cluster->default_qos = "normal";
    if (database->users.count)
        cluster->default_account =
            ((const slurmdb_user_rec_t *)database->users.all[0])->default_acct;
    for (size_t i = 0; i < database->associations.count; i++) {
        const slurmdb_assoc_rec_t *each = database->associations.all[i];
        if (!each->parent_id && !each->user && qos_name(database, each->def_qos_id))
            cluster->default_qos = qos_name(database, each->def_qos_id);
    }
    for (size_t i = 0; i < database->associations.count; i++) {
        const slurmdb_assoc_rec_t *each = database->associations.all[i];
        const char *qos = each->user ? own_qos(database, each) : NULL;
        bool is_hidden_from_lua =
            qos && !qos_name(database, each->def_qos_id) && strcmp(qos, cluster->default_qos) != 0;
        /* An association for one partition overrides the user's general one, hidden or not. */
        bool is_for_rule =
            !each->user || is_hidden_from_lua || (each->partition && each->partition[0]);
        bool is_wanted = is_for_user ? each->user != NULL : is_for_rule;
        if (each->acct && is_wanted)
            add_association(text, database, each, qos ? qos : cluster->default_qos);
    }
    for (size_t i = 0; i < database->qos.count; i++)
        add_qos(text, database, database->qos.all[i]);
}

void gg_add_associations(const char *user, struct gg_cluster *cluster, struct gg_text *text)
{
    const slurm_conf_t *conf = gg_slurm_conf();
    const char *storage = conf ? conf->accounting_storage_type : NULL;
    struct database database = {0};
    if (storage && strstr(storage, "slurmdbd") && load(user, &database))
        add_all(&database, user != NULL, cluster, text);
    free(database.associations.all);
    free(database.qos.all);
    free(database.users.all);
}
