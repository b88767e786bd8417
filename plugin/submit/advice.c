#include "rules.h"

#include "gpuguard/base/environment.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

struct gg_names gg_types_on_offer(const struct gg_partition *partition)
{
    struct gg_names names;
    char buffer[sizeof names.text / 2];
    struct gg_text types = GG_TEXT(buffer);
    struct gg_text text = GG_TEXT(names.text);
    gg_partition_types(partition, &types);
    for (struct gg_span rest = gg_span(buffer), type; gg_span_next(&rest, ',', &type);)
        gg_text_join(&text, ", ", !rest.at && types.cut ? "..." : GG_ESCAPED_SPAN(type));
    return names;
}

static struct gg_names first_type(const struct gg_partition *partition)
{
    struct gg_names type = gg_types_on_offer(partition);
    type.text[strcspn(type.text, ",")] = '\0';
    return type;
}

struct gg_names gg_suggested_request(const struct gg_submission *submission,
                                     const struct gg_partition *partition, uint64_t gpus)
{
    const struct gg_settings *settings = submission->settings;
    struct gg_names type = first_type(partition);
    bool needs_type = settings->require_type && type.text[0];
    struct gg_names flag;
    if (gpus || (needs_type && !strstr(settings->suggest, type.text)))
        gg_format(flag.text, sizeof flag.text, "--gres=gpu:%s%s%" PRIu64,
                  needs_type ? type.text : "", needs_type ? ":" : "", gg_at_least_one(gpus));
    else
        gg_format(flag.text, sizeof flag.text, "%s", gg_escaped(settings->suggest).text);
    return flag;
}

void gg_advise_type(const struct gg_request *request, const struct gg_partition *partition,
                    struct gg_finding *finding)
{
    static const char flags[][20] = {[GG_PER_NODE] = "--gres=gpu:",
                                     [GG_PER_JOB] = "--gpus=",
                                     [GG_PER_SOCKET] = "--gpus-per-socket=",
                                     [GG_PER_TASK] = "--gpus-per-task="};
    struct gg_demand demand =
        request->demand_count ? request->demands[0] : (struct gg_demand){.scope = GG_PER_JOB};
    struct gg_names types = gg_types_on_offer(partition);
    gg_advise(finding, "Put it before the count, as in %s%s:%" PRIu64 "%s%s%s.",
              flags[demand.scope], types.text[0] ? first_type(partition).text : "TYPE",
              gg_at_least_one(demand.count), types.text[0] ? " (on offer: " : "", types.text,
              types.text[0] ? ")" : "");
}

struct gg_names gg_partitions_for(const struct gg_submission *submission, const char *type)
{
    enum { ENOUGH = 4 };
    struct gg_names names;
    struct gg_text text = GG_TEXT(names.text);
    const struct gg_cluster *cluster = submission->cluster;
    size_t listed = 0;
    for (size_t i = 0; cluster && i < cluster->partition_count && listed < ENOUGH; i++) {
        const struct gg_partition *partition = &cluster->partitions[i];
        unsigned unfit = GG_PARTITION_CLOSED | GG_PARTITION_PRIVATE;
        uint64_t gpu_nodes = gg_partition_nodes_with(partition, type ? type : "", 1);
        bool lends_cpus = partition->flags & GG_PARTITION_LENDS_CPUS;
        bool suits = type ? gpu_nodes && !lends_cpus
                          : !gg_is_gpu_partition(partition, submission->settings) &&
                                (gpu_nodes < partition->nodes || lends_cpus);
        if (suits && !(partition->flags & unfit)) {
            gg_text_join(&text, " or ", gg_escaped(partition->name).text);
            listed++;
        }
    }
    return names;
}

struct variable {
    char name[48];
    const char *value;
};

/* The variable that stands for a long option, such as SBATCH_GPUS_PER_NODE. */
static struct variable variable_for(const struct gg_invocation *invocation, const char *option)
{
    struct variable variable;
    gg_format(variable.name, sizeof variable.name, "%s%s", invocation->variable_prefix, option);
    for (char *at = variable.name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    variable.value = gg_env(invocation->environment, variable.name);
    return variable;
}

void gg_advise_origin(const struct gg_submission *submission, const struct gg_targets *targets,
                      const struct gg_partition *partition, struct gg_finding *finding)
{
    const struct gg_invocation *invocation = submission->invocation;
    const struct gg_request *request = submission->request;
    struct variable variable = variable_for(invocation, "partition");
    if (targets->origin == GG_BY_DEFAULT)
        gg_advise(finding, "The job names no partition, so it goes to the default one.");
    else if (targets->origin == GG_FROM_RESERVATION)
        gg_advise(finding, "The partition comes from reservation %s.",
                  gg_escaped(request->reservation).text);
    else if (gg_list_has(invocation->flags, gg_span("partition")))
        gg_advise(finding, "The partition comes from the command line.");
    else if (variable.value)
        gg_advise(finding, "The partition comes from %s in your environment.", variable.name);
    else if (gg_script_names_partition(&invocation->script))
        gg_advise(finding, "The partition comes from the script.");

    if (targets->origin != GG_NAMED)
        return;
    if (!gg_list_has(request->partitions, gg_span(partition->name)))
        gg_advise(finding, "It stands in for a partition that is closed.");
    else if (targets->count > 1)
        gg_advise(finding, "The job may land in any of %s.", gg_escaped(request->partitions).text);
}

static void add_replacement(const struct gg_invocation *invocation,
                            const struct gg_ignored *ignored, struct gg_text *why)
{
    struct variable variable = variable_for(invocation, ignored->option);
    if (gg_list_has(invocation->flags, gg_span(ignored->option)))
        gg_text_add(why, "--%s on the command line replaces it: name the GPUs there",
                    ignored->option);
    else if (variable.value)
        gg_text_add(why, "%s=%s in your environment replaces it: unset that", variable.name,
                    gg_escaped(variable.value).text);
    else if (ignored->other_line)
        gg_text_add(why, "a later --%s (line %zu) replaces it: write one, with commas",
                    ignored->option, ignored->other_line);
}

static void add_reason(const struct gg_invocation *invocation, const struct gg_ignored *ignored,
                       struct gg_text *why)
{
    switch (ignored->why) {
    case GG_REPLACED:
        add_replacement(invocation, ignored, why);
        break;
    case GG_AFTER_COMMAND:
        gg_text_add(why,
                    "Slurm ignores #SBATCH lines after the first command (line %zu): move it up",
                    ignored->other_line);
        break;
    case GG_INDENTED:
        gg_text_add(why, "Slurm ignores an indented #SBATCH: start the line with it");
        break;
    case GG_MISSPELT:
        gg_text_add(why, "the line starts with '%s': spell it #SBATCH",
                    GG_ESCAPED_SPAN(ignored->prefix));
        break;
    case GG_PBS_NGPUS:
        gg_text_add(why, "Slurm does not translate that #PBS resource: use an #SBATCH line");
        break;
    case GG_WRONG_CASE:
        gg_text_add(why, "resource names are case-sensitive: write gpu");
        break;
    case GG_SPACE_AFTER_HASH:
        gg_text_add(why, "'# SBATCH' is a comment: remove the space");
        break;
    case GG_COMMENTED_OUT:
        gg_text_add(why, "'%s' is commented out: make it #SBATCH",
                    GG_ESCAPED_SPAN(ignored->prefix));
        break;
    case GG_ONLY_ON_SRUN:
        gg_text_add(why, "srun can only use GPUs that the job asked for: add an #SBATCH line");
        break;
    case GG_NOTHING_IGNORED:
        break;
    }
}

static void advise_other_gres(const char *gres, struct gg_finding *finding)
{
    struct gg_span typed = gg_gres_as_typed(gg_span(gres));
    if (!gg_span_is_any_case(typed, "none"))
        gg_advise(finding,
                  "--gres=%s asks for none: the form is --gres=gpu:COUNT or --gres=gpu:TYPE:COUNT.",
                  GG_ESCAPED_SPAN(typed));
}

void gg_advise_ignored_request(const struct gg_invocation *invocation, struct gg_finding *finding)
{
    struct gg_span words;
    if (gg_find_gpu_option(gg_span(invocation->trailing), &words))
        gg_advise(finding,
                  "%s follows the script or program, so Slurm passes it on: move it forward.",
                  GG_ESCAPED_SPAN(words));

    char buffer[512];
    struct gg_text why = GG_TEXT(buffer);
    struct gg_ignored ignored = gg_script_find_ignored(&invocation->script, invocation->component);
    add_reason(invocation, &ignored, &why);
    if (why.length)
        gg_advise(finding, "%s:%zu has %s, but %s.", gg_escaped(invocation->script.name).text,
                  ignored.line, GG_ESCAPED_SPAN(ignored.words), buffer);
    else if (invocation->gres)
        advise_other_gres(invocation->gres, finding);
}
