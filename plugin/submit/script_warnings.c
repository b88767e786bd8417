#include "gpuguard/submit/advice.h"

#include <inttypes.h>
#include <string.h>

#define SETS_DEVICES "CUDA_VISIBLE_DEVICES="

static const struct tool {
    char command[12];
    char title[12];
    char port[5];
    char variable[20];
    unsigned port_var;
} tools[] = {
    {"jupyter", "Jupyter", "8888", "JUPYTER_PORT", GG_VARS_JUPYTER},
    {"visdom", "Visdom", "8097", "VISDOM_PORT", GG_VARS_VISDOM},
    {"tensorboard", "TensorBoard", "6006", "TENSORBOARD_PORT", GG_VARS_TENSORBOARD},
};

/* The line without its comment, or nothing if it only prints text. */
static struct gg_span code_of(struct gg_span line)
{
    line = gg_span_trim(line);
    struct gg_span start = line;
    if (gg_span_skip(&start, "#") || gg_span_skip(&start, "echo ") ||
        gg_span_skip(&start, "printf "))
        return gg_span("");
    long comment = gg_span_find(line, " #");
    return (struct gg_span){line.at, comment < 0 ? line.length : (size_t)comment};
}

/* True for CUDA_VISIBLE_DEVICES=2,3 with an id of `gpus` or more; false if any part is computed. */
static bool sets_ids_beyond(struct gg_span code, uint64_t gpus, struct gg_span *assignment)
{
    long at = gg_span_find(code, SETS_DEVICES);
    if (at < 0 || (at > 0 && !strchr(" \t;(_", code.at[at - 1])))
        return false;
    struct gg_span rest = gg_span_from(code, (size_t)at);
    struct gg_span word;
    gg_span_next_word(&rest, &word);
    gg_span_next(&word, ';', assignment);
    bool beyond = false;
    struct gg_span list = gg_span_unquote(gg_span_from(*assignment, strlen(SETS_DEVICES)));
    for (struct gg_span item; gg_span_next(&list, ',', &item);) {
        uint64_t id;
        if (!gg_span_number(item, UINT32_MAX, &id))
            return false;
        beyond |= id >= gpus;
    }
    return beyond;
}

/* A script that tests this sets the list only when it runs outside Slurm. */
static bool asks_whether_slurm_chose(struct gg_span code)
{
    return (gg_span_find(code, "[ -z ") >= 0 || gg_span_find(code, "[ -n ") >= 0) &&
           (gg_span_find(code, "SLURM_JOB") >= 0 ||
            gg_span_find(code, "CUDA_VISIBLE_DEVICES") >= 0);
}

static bool gives_port(struct gg_span code, const char *port)
{
    for (struct gg_span word; gg_span_next_word(&code, &word);) {
        long equals = gg_span_find(word, "=");
        struct gg_span flag = {word.at, equals < 0 ? word.length : (size_t)equals};
        struct gg_span ending = gg_span_from(flag, flag.length > 5 ? flag.length - 5 : 0);
        if (word.at[0] != '-' || !(gg_span_is(ending, "-port") || gg_span_is(ending, ".port")))
            continue;
        struct gg_span value = gg_span_from(word, flag.length + 1);
        if (equals < 0)
            gg_span_next_word(&code, &value);
        if (value.length && strchr("&;", value.at[value.length - 1]))
            value.length--;
        if (gg_span_is(gg_span_unquote(value), port))
            return true;
    }
    return false;
}

static void warn_of_devices(const struct gg_script *script, size_t line, struct gg_span assignment,
                            uint64_t gpus, struct gg_findings *findings)
{
    struct gg_finding *finding =
        gg_add_finding(findings, GG_SCRIPT_SETS_DEVICES,
                       "%s:%zu sets %s, but this job asks for %" PRIu64 " GPU%s on a node",
                       gg_escaped(script->name).text, line, GG_ESCAPED_SPAN(assignment), gpus,
                       gpus == 1 ? "" : "s");
    gg_advise(finding, "Remove it: Slurm sets the variable to the job's own GPUs.");
}

static void warn_of_port(const struct gg_script *script, size_t line, const struct tool *tool,
                         struct gg_findings *findings)
{
    struct gg_finding *finding = gg_add_finding(
        findings, GG_DEFAULT_PORT, "%s:%zu gives %s port %s, which another job may hold",
        gg_escaped(script->name).text, line, tool->title, tool->port);
    gg_advise(finding, "Write \"$%s\" in its place: that port is this job's own.", tool->variable);
}

void gg_script_warn(const struct gg_script *script, uint64_t gpus_per_node, unsigned port_vars,
                    struct gg_findings *findings)
{
    unsigned unwarned = 0;
    /* Most scripts have none of these words, and need not be read line by line. */
    for (const struct tool *tool = tools; tool < tools + GG_COUNT(tools); tool++)
        if (gg_span_find(script->text, tool->port) >= 0)
            unwarned |= port_vars & tool->port_var;
    if (gg_span_find(script->text, SETS_DEVICES) < 0)
        gpus_per_node = 0;
    unsigned in_command = 0;
    struct gg_script_lines lines = {.rest = script->text};
    while ((unwarned || gpus_per_node) && gg_script_next_line(&lines)) {
        struct gg_span code = code_of(lines.line);
        struct gg_span assignment;
        if (asks_whether_slurm_chose(code))
            gpus_per_node = 0;
        if (gpus_per_node && sets_ids_beyond(code, gpus_per_node, &assignment)) {
            warn_of_devices(script, lines.number, assignment, gpus_per_node, findings);
            gpus_per_node = 0;
        }
        for (const struct tool *tool = tools; tool < tools + GG_COUNT(tools); tool++) {
            if (gg_span_find(code, tool->command) >= 0)
                in_command |= tool->port_var;
            if ((in_command & unwarned & tool->port_var) && gives_port(code, tool->port)) {
                warn_of_port(script, lines.number, tool, findings);
                unwarned &= ~tool->port_var;
            }
        }
        if (!code.length || code.at[code.length - 1] != '\\')
            in_command = 0;
    }
}

void gg_warn_of_script(const struct gg_submission *submission,
                       const struct gg_invocation *invocation, unsigned port_vars,
                       struct gg_findings *findings)
{
    const struct gg_targets *targets = &submission->targets;
    uint64_t gpus =
        invocation->heterogeneous ? 0 : gg_request_most_gpus_per_node(submission->request);
    bool all_exempt = targets->count > 0;
    for (size_t i = 0; i < targets->count; i++) {
        all_exempt &= targets->items[i].policy.is_exempt;
        if (gg_takes_whole_nodes(submission->request, &targets->items[i]))
            gpus = 0;
    }
    if (invocation->component == 0 && !all_exempt)
        gg_script_warn(&invocation->script, gpus, port_vars, findings);
}
