#include "doctor.h"

#include "gpuguard/base/files.h"
#include "gpuguard/ports/pool.h"

#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void examine_names(const struct gg_cluster *cluster, const char *setting, const char *list,
                          bool has_limits, struct gg_findings *findings)
{
    for (struct gg_span rest = gg_span(list), item; gg_span_next(&rest, ',', &item);) {
        struct gg_span glob = item;
        if (has_limits)
            gg_span_next(&item, ':', &glob);
        bool matched = !glob.length || !item.at;
        const char *nearest = NULL;
        for (size_t i = 0; i < cluster->partition_count && !matched; i++) {
            const char *name = cluster->partitions[i].name;
            matched = gg_glob_matches(glob, name);
            if (!nearest || gg_spelling_distance(glob, name) < gg_spelling_distance(glob, nearest))
                nearest = name;
        }
        if (!matched)
            gg_add_finding(findings, GG_UNKNOWN_PARTITION,
                           "'%s' in %s= matches no partition (the nearest is %s)",
                           GG_ESCAPED_SPAN(glob), setting, gg_escaped(nearest).text);
    }
}

static void examine_partitions(const struct gg_cluster *cluster, const struct gg_settings *settings,
                               struct gg_findings *findings)
{
    examine_names(cluster, "partitions", settings->partitions, false, findings);
    examine_names(cluster, "exempt_partitions", settings->exempt_partitions, false, findings);
    examine_names(cluster, "max_cpus_per_gpu", settings->max_cpus_per_gpu, true, findings);
    examine_names(cluster, "max_mem_per_gpu", settings->max_mem_per_gpu, true, findings);

    const struct gg_partition *fallback =
        gg_cluster_destination(cluster, gg_cluster_default(cluster));
    struct gg_policy policy = gg_policy_for(settings, fallback ? fallback->name : NULL);
    if (fallback && gg_is_judged_partition(fallback, &policy) && settings->submit != GG_OFF &&
        (!(fallback->flags & GG_PARTITION_WHOLE_NODES) ||
         settings->exclusive == GG_EXCLUSIVE_REFUSE))
        gg_add_finding(findings, GG_DEFAULT_PARTITION_REFUSES,
                       "the default partition %s would refuse every CPU job that names no other",
                       gg_escaped(fallback->name).text);
    for (size_t i = 0; i < cluster->partition_count; i++) {
        uint64_t cap = gg_cap_for(settings->max_mem_per_gpu, true, cluster->partitions[i].name);
        if (cap && cap < 1024 && !gg_findings_have(findings, GG_SMALL_MEMORY_CAP))
            gg_add_finding(findings, GG_SMALL_MEMORY_CAP,
                           "max_mem_per_gpu allows only %" PRIu64 " megabytes", cap);
    }
}

static struct gg_range ephemeral_ports(void)
{
    char *text = gg_read_file("/proc/sys/net/ipv4/ip_local_port_range", 64, NULL);
    struct gg_span rest = gg_span(text);
    uint64_t first = 0;
    uint64_t last = 0;
    if (gg_span_take_number(&rest, &first))
        gg_span_number(gg_span_trim(rest), 65535, &last);
    free(text);
    return (struct gg_range){(unsigned)first, (unsigned)last};
}

static void examine_pool(const struct gg_installation *installation, struct gg_findings *findings)
{
    struct gg_pool pool = gg_pool_of(&installation->settings);
    const struct {
        const char *name;
        struct gg_range range;
    } others[] = {
        {"the kernel's ephemeral ports", ephemeral_ports()},
        {"SrunPortRange", installation->site.srun_ports},
        {"the ports of MpiParams", installation->site.mpi_ports},
    };
    for (size_t i = 0; i < GG_COUNT(others); i++)
        if (gg_ranges_overlap(pool.ports, others[i].range))
            gg_add_finding(findings, GG_POOL_OVERLAP, "the pool %u-%u overlaps %s, %u-%u",
                           pool.ports.first, pool.ports.last, others[i].name, others[i].range.first,
                           others[i].range.last);
    unsigned cpus = installation->cluster ? gg_site_most_cpus() : 0;
    if (gg_pool_size(pool) < cpus)
        gg_add_finding(findings, GG_POOL_SMALL,
                       "the pool has %u ranges, and a node can run %u one-CPU jobs",
                       gg_pool_size(pool), cpus);
}

static void examine_people(const char *setting, const char *list, struct gg_findings *findings)
{
    bool are_groups = strstr(setting, "groups") != NULL;
    char name[256];
    uint64_t id;
    for (struct gg_span rest = gg_span(list), item; gg_span_next(&rest, ',', &item);) {
        bool is_name = item.length && gg_span_copy(item, name, sizeof name) &&
                       !strpbrk(name, "*?[") && !gg_span_number(item, UINT32_MAX, &id);
        if (is_name && (are_groups ? !getgrnam(name) : !getpwnam(name)))
            gg_add_finding(findings, GG_UNKNOWN_EXEMPTION, "'%s' in %s= is not known on this host",
                           gg_escaped(name).text, setting);
    }
}

void gg_examine_cluster(const struct gg_installation *installation, struct gg_findings *findings)
{
    const struct gg_site *site = &installation->site;
    const struct gg_settings *settings = &installation->settings;
    if (!site->has_library)
        gg_advise(gg_add_finding(findings, GG_CLUSTER_UNREADABLE,
                                 "Slurm %s's library or slurm.conf cannot be loaded",
                                 gg_slurm_release().text),
                  "Check that scontrol ping works here, and that Slurm is of this release.");
    else if (!installation->cluster && !site->is_private)
        gg_advise(gg_add_finding(findings, GG_CLUSTER_UNREADABLE, "the controller does not answer"),
                  "Check it with scontrol ping.");
    else if (site->is_private && (!settings->partitions || !installation->cluster))
        gg_add_finding(findings, GG_CLUSTER_UNREADABLE,
                       "PrivateData hides partitions or nodes from users");
    if (installation->cluster)
        examine_partitions(installation->cluster, settings, findings);
    examine_people("exempt_users", settings->exempt.users, findings);
    examine_people("exempt_groups", settings->exempt.groups, findings);
    if (settings->ports.first)
        examine_pool(installation, findings);
    if (site->devices_are_open)
        gg_add_finding(findings, GG_DEVICES_UNCONSTRAINED, "ConstrainDevices is off");
}

static bool has_parent(const char *path)
{
    char copy[PATH_MAX];
    gg_format(copy, sizeof copy, "%s", path);
    return access(dirname(copy), F_OK) == 0;
}

bool gg_examine_state(const struct gg_installation *installation, struct gg_lease_table *leases,
                      struct gg_findings *findings)
{
    const char *path = installation->settings.state_dir;
    uid_t owner = installation->site.slurmd_user;
    char reason[512];
    struct gg_text why = GG_TEXT(reason);
    *leases = (struct gg_lease_table){.fd = -1};
    int folder = gg_folder_open(path, owner, false, &why);
    int error = folder < 0 ? errno : 0;
    /* The first job creates it. */
    if (error == ENOENT && has_parent(path))
        return true;
    struct stat status;
    if (error == EACCES && (lstat(path, &status) < 0 || status.st_uid == owner))
        return false;
    bool may_read = folder >= 0 && geteuid() == owner;
    bool readable = may_read && gg_lease_table_open(folder, GG_TABLE_READ, leases, &why) == 0;
    if (folder < 0 || (may_read && !readable))
        gg_add_finding(findings, GG_STATE_UNSAFE, "%s", reason);
    if (folder >= 0)
        close(folder);
    return readable;
}
