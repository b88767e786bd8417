#include "gpuguard/devices/grant.h"

#include <string.h>

struct comparison {
    const struct gg_grant *grant;
    const char *variable;
    const char *list;
    int reachable;
    struct gg_selection selection;
    struct gg_label setting; /* VARIABLE='list' */
};

static size_t count_entries(const char *list)
{
    size_t count = 0;
    for (struct gg_span rest = gg_span(list), item; gg_span_next(&rest, ',', &item);)
        count += item.length > 0;
    return count;
}

static bool check_files(const struct gg_grant *grant, const struct gg_device_files *files,
                        struct gg_findings *findings)
{
    if (gg_device_files_count(files) < 0)
        return true;
    /* Several MIG instances share one file. */
    uint64_t given;
    unsigned needed =
        gg_mask_parse(grant->given, &given) ? (unsigned)__builtin_popcountll(given) : 1;
    needed = needed < grant->holds ? needed : grant->holds;
    if (!grant->known)
        needed = 1;
    if (files->blocked && needed)
        gg_add_finding(findings, GG_DEVICES_UNREACHABLE, "this task may not open %s",
                       files->blocked);
    else if (files->reachable < needed)
        gg_add_finding(findings, GG_DEVICES_UNREACHABLE,
                       "this task needs %u GPU%s, and may open %u of the node's %u device files",
                       needed, needed == 1 ? "" : "s", files->reachable, files->present);
    else
        return true;
    return false;
}

static void advise_flaw(const struct comparison *comparison, struct gg_finding *finding)
{
    struct gg_label entry =
        gg_escaped_part(comparison->selection.flawed.at, comparison->selection.flawed.length);
    switch (comparison->selection.flaw) {
    case GG_LIST_SOUND:
        break;
    case GG_LIST_TRAILING_TEXT:
        gg_advise(finding, "'%s' counts only up to its first number: write each id, with commas.",
                  entry.text);
        break;
    case GG_LIST_INVALID_ENTRY:
        if (strcmp(entry.text, "NoDevFiles") == 0 || strcmp(entry.text, "-1") == 0)
            gg_advise(finding, "%s means no GPU.", entry.text);
        else
            gg_advise(finding, "The list ends at '%s', which names no GPU.", entry.text);
        break;
    case GG_LIST_NO_SUCH_GPU:
        gg_advise(finding, "The list ends at '%s': the GPUs within reach here are %s.", entry.text,
                  comparison->reachable > 0
                      ? gg_mask_label(gg_mask_first((unsigned)comparison->reachable)).text
                      : "none");
        break;
    case GG_LIST_REPEAT:
        gg_advise(finding, "'%s' repeats an earlier entry.", entry.text);
        break;
    }
}

static bool was_changed(const struct comparison *comparison)
{
    const char *given = comparison->grant->given;
    return comparison->grant->known &&
           (given && comparison->list ? strcmp(given, comparison->list) != 0
                                      : given != comparison->list);
}

static void advise_remedy(const struct comparison *comparison, struct gg_finding *finding)
{
    const struct gg_grant *grant = comparison->grant;
    if (was_changed(comparison) && grant->given)
        gg_advise(finding, "Slurm set it to %s: remove the line that changes it.",
                  gg_escaped(grant->given).text);
    else if (finding->code == GG_FOREIGN_GPUS && grant->own_known)
        gg_advise(finding, "This job's GPUs are %s.", gg_mask_label(grant->own).text);
    else if (finding->code == GG_GPUS_HIDDEN)
        gg_advise(finding, "Correct %s, or unset it.", comparison->variable);
}

static bool is_given_uuid(const char *given, struct gg_span entry)
{
    for (struct gg_span rest = gg_span(given), item; gg_span_next(&rest, ',', &item);)
        if (item.length >= entry.length && memcmp(item.at, entry.at, entry.length) == 0)
            return true;
    return false;
}

static void list_foreign(const struct comparison *comparison, struct gg_text *foreign)
{
    const struct gg_grant *grant = comparison->grant;
    const struct gg_selection *selection = &comparison->selection;
    bool all_given_by_uuid = grant->given && strchr("GM", grant->given[0]) &&
                             count_entries(grant->given) == grant->holds;
    for (size_t i = 0; i < selection->count; i++) {
        struct gg_span entry = selection->entries[i];
        int id = selection->ids[i];
        bool by_uuid = entry.length && strchr("GM", entry.at[0]);
        if (by_uuid && is_given_uuid(grant->given, entry))
            continue;
        if (id < 0 ? all_given_by_uuid && entry.at[0] == grant->given[0]
                   : grant->own_known && id < GG_MAX_GPUS && !(grant->own >> (unsigned)id & 1)) {
            gg_text_join(foreign, ",", by_uuid ? GG_ESCAPED_SPAN(entry) : "");
            if (!by_uuid)
                gg_text_add(foreign, "%d", id);
        }
    }
}

/* Entries past the last GPU lose nothing when the list already has them all. */
static bool loses_something(const struct comparison *comparison)
{
    const struct gg_selection *selection = &comparison->selection;
    return selection->flaw != GG_LIST_SOUND && (selection->flaw != GG_LIST_NO_SUCH_GPU ||
                                                (int)selection->count < comparison->reachable);
}

static void judge(const struct comparison *comparison, struct gg_findings *findings)
{
    char buffer[200];
    struct gg_text foreign = GG_TEXT(buffer);
    const char *setting = comparison->setting.text;
    size_t count = comparison->selection.count;
    list_foreign(comparison, &foreign);
    struct gg_finding *finding;
    if (!count)
        finding = gg_add_finding(findings, GG_GPUS_HIDDEN, "%s selects no GPU", setting);
    else if (foreign.length)
        finding =
            gg_add_finding(findings, GG_FOREIGN_GPUS,
                           "%s reaches for GPU %s, which this job does not hold", setting, buffer);
    else if (loses_something(comparison))
        finding = gg_add_finding(findings, GG_DEVICE_LIST_CUT, "%s selects only %zu GPU%s", setting,
                                 count, count == 1 ? "" : "s");
    else {
        if (was_changed(comparison))
            gg_add_finding(findings, GG_DEVICE_SUBSET,
                           "%s was not set by Slurm, and selects %zu of this job's GPUs", setting,
                           count);
        return;
    }
    advise_flaw(comparison, finding);
    advise_remedy(comparison, finding);
}

static void check_hip_list(char *const *environment, const struct comparison *rocr,
                           struct gg_findings *findings)
{
    const char *variable = "HIP_VISIBLE_DEVICES";
    const char *list = gg_env(environment, variable);
    if (!list || !list[0]) {
        variable = "CUDA_VISIBLE_DEVICES";
        list = gg_env(environment, variable);
    }
    if (!list || !list[0] || !rocr->selection.count)
        return;
    struct gg_selection selection;
    gg_read_hip_list(list, (int)rocr->selection.count, &selection);
    if (selection.flaw == GG_LIST_SOUND || selection.count == rocr->selection.count)
        return;
    struct gg_finding *finding = gg_add_finding(
        findings, selection.count ? GG_DEVICE_LIST_CUT : GG_GPUS_HIDDEN,
        "%s='%s' selects %zu of the %zu GPUs that %s leaves", variable, gg_escaped(list).text,
        selection.count, rocr->selection.count, rocr->setting.text);
    gg_advise(finding, "On AMD nodes it counts from 0 within those GPUs: unset %s.", variable);
}

void gg_check_devices(char *const *environment, const struct gg_grant *grant,
                      const struct gg_device_files *files, const struct gg_inventory *inventory,
                      struct gg_findings *findings)
{
    if (!check_files(grant, files, findings))
        return;
    struct gg_inventory by_files = {.count = gg_device_files_count(files)};
    inventory = inventory ? inventory : &by_files;
    struct comparison comparison = {
        .grant = grant, .variable = gg_list_variable(files), .reachable = inventory->count};
    comparison.list = gg_env(environment, comparison.variable);
    gg_format(comparison.setting.text, sizeof comparison.setting.text,
              comparison.list ? "%s='%.150s'" : "an unset %s%s", comparison.variable,
              gg_escaped(comparison.list).text);
    if (files->vendor == GG_VENDOR_AMD)
        gg_read_rocr_list(comparison.list, inventory->count, &comparison.selection);
    else
        gg_read_cuda_list(comparison.list, inventory, &comparison.selection);

    /* A list that was never set (no_gpu_env) is the site's choice. */
    if (comparison.list || (grant->given && inventory->count > 0))
        judge(&comparison, findings);
    if (files->vendor == GG_VENDOR_AMD)
        check_hip_list(environment, &comparison, findings);
}
