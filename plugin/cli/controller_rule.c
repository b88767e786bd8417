#include "commands.h"
#include "exempt_ids.h"
#include "installation.h"
#include "output.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PLACEHOLDER "local policy = {}\n"

/* contrib/controller-rule.lua */
static const char template[] = {
#include "controller_rule.inc"
};

static void add_string(struct gg_text *lua, const char *field, const char *value)
{
    gg_text_add(lua, "    %s = ", field);
    gg_text_add_lua(lua, value ? value : "");
    gg_text_add(lua, ",\n");
}

static void add_partitions(struct gg_text *lua, const struct gg_installation *installation)
{
    gg_text_add(lua, "    partitions = {\n");
    for (size_t i = 0; i < installation->cluster->partition_count; i++) {
        const struct gg_partition *partition = &installation->cluster->partitions[i];
        struct gg_policy policy = gg_policy_for(&installation->settings, partition->name);
        if (!gg_is_judged_partition(partition, &policy))
            continue;
        gg_text_add(lua, "        [");
        gg_text_add_lua(lua, partition->name);
        gg_text_add(lua, "] = \"%s\",\n",
                    partition->flags & GG_PARTITION_WHOLE_NODES ? "whole" : "shared");
    }
    gg_text_add(lua, "    },\n");
}

static struct gg_text policy_of(const struct gg_installation *installation)
{
    static char buffer[8 << 20];
    const struct gg_settings *settings = &installation->settings;
    char advice[512];
    gg_format(advice, sizeof advice, "Add %s, or send CPU work to another partition.%s%s",
              gg_escaped(settings->suggest).text, settings->help_url ? " More: " : "",
              gg_escaped(settings->help_url).text);
    struct gg_text lua = GG_TEXT(buffer);
    gg_text_add(&lua, "local policy = {\n");
    add_string(&lua, "mode", gg_mode_name(settings->submit));
    add_partitions(&lua, installation);
    gg_text_add(&lua, "    allow_zero = %s,\n    refuse_exclusive = %s,\n",
                settings->allow_zero ? "true" : "false",
                settings->exclusive == GG_EXCLUSIVE_REFUSE ? "true" : "false");
    gg_add_exempt_ids(&lua, settings);
    add_string(&lua, "exempt_accounts", settings->exempt.accounts);
    add_string(&lua, "exempt_qos", settings->exempt.qos);
    add_string(&lua, "exempt_reservations", settings->exempt.reservations);
    add_string(&lua, "advice", advice);
    gg_text_add(&lua, "}\n");
    return lua;
}

static struct gg_label stamp_of(const char *policy)
{
    struct gg_label stamp;
    gg_format(stamp.text, sizeof stamp.text, GG_RULE_MARK "%016" PRIx64,
              gg_hash(gg_hash(GG_HASH_START, gg_span(template)), gg_span(policy)));
    return stamp;
}

struct gg_label gg_rule_stamp(const struct gg_installation *installation)
{
    return stamp_of(policy_of(installation).data);
}

int gg_command_controller_rule(const struct gg_arguments *arguments)
{
    const struct gg_installation *installation = gg_installation_read(arguments->plugstack);
    if (!installation->site.line.found)
        return gg_could_not(
            "%s has no line for gpuguard to take the settings from [%s]. Run gpuguard "
            "doctor, or name another file with --plugstack.",
            gg_escaped(installation->site.plugstack).text, gg_code_name(GG_NOT_ENABLED));
    if (installation->settings.problem[0]) {
        gg_could_not("%s [%s]", installation->settings.problem, gg_code_name(GG_INVALID_SETTING));
        return GG_EXIT_FOUND_ERROR;
    }
    if (!installation->cluster)
        return gg_could_not("the controller does not describe its partitions to this user [%s]",
                            gg_code_name(GG_CLUSTER_UNREADABLE));
    struct gg_text policy = policy_of(installation);
    const char *placeholder = strstr(template, PLACEHOLDER);
    if (policy.cut || !placeholder)
        return gg_could_not("the exemptions expand to more than %zu MiB", policy.size >> 20);
    printf("%s\n%.*s%s%s", stamp_of(policy.data).text, (int)(placeholder - template), template,
           policy.data, placeholder + strlen(PLACEHOLDER));
    return GG_EXIT_FINE;
}
