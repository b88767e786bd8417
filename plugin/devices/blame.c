#include "gpuguard/devices/node.h"

#include "gpuguard/base/environment.h"
#include "gpuguard/base/event.h"

#include <sys/utsname.h>

struct gg_label gg_node_name(char *const *environment)
{
    const char *name = gg_env(environment, "SLURMD_NODENAME");
    struct utsname host;
    return gg_escaped(name ? name : uname(&host) == 0 ? host.nodename : "");
}

void gg_assign_blame(struct gg_findings *findings, char *const *environment)
{
    for (size_t i = 0; i < findings->count; i++) {
        struct gg_finding *finding = &findings->items[i];
        if (finding->fault == GG_FAULT_REQUEST)
            gg_advise(finding, "The fault is in the request, not in the node.");
        if (finding->fault != GG_FAULT_NODE)
            continue;
        struct gg_label node = gg_node_name(environment);
        char buffer[sizeof node.text * 2];
        struct gg_text word = GG_TEXT(buffer);
        gg_text_add_shell(&word, node.text);
        if (gg_env(environment, "SLURMD_NODENAME"))
            gg_advise(finding,
                      "The fault is in node %s: submit again with --exclude=%s, and tell the "
                      "administrators.",
                      node.text, buffer);
        else
            gg_advise(finding, "The fault is in node %s: tell its administrators.", node.text);
    }
}

void gg_log_task_findings(const struct gg_findings *findings, char *const *environment, bool all)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct gg_finding *finding = &findings->items[i];
        if (finding->severity == GG_NOTE || (!all && finding->fault != GG_FAULT_NODE))
            continue;
        gg_log(&(struct gg_event){
            GG_EVENT_GPU_CHECK, .code = gg_code_name(finding->code),
            .fault = gg_fault_name(finding->fault), .node = gg_node_name(environment).text,
            .job = gg_env(environment, "SLURM_JOB_ID"),
            .user = gg_env(environment, "SLURM_JOB_USER"), .seen = finding->seen,
            .is_error = finding->severity == GG_ERROR});
    }
}
