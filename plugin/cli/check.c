#include "commands.h"
#include "output.h"

#include "gpuguard/base/event.h"
#include "gpuguard/devices/driver.h"
#include "gpuguard/slurm/context.h"
#include "gpuguard/slurm/controller.h"
#include "gpuguard/submit/people.h"

#include <stdio.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT = 60, LONGEST_TIMEOUT = 3600 };

static void print_json(const struct gg_task_facts *facts, const struct gg_driver_report *report,
                       const struct gg_findings *findings)
{
    gg_json_open(NULL, '{');
    gg_json_string("node", gg_escaped(facts->node).text);
    gg_json_bool("compared_with_job", facts->grant.is_known);
    gg_json_string("driver_version", gg_unless_empty(gg_report_driver_version(report)));
    gg_json_string("cuda_version", gg_unless_empty(gg_report_cuda_version(report).text));
    gg_json_number("cuda_error", report->cuda_error ? report->cuda_error : -1);
    gg_json_open("gpus", '[');
    for (size_t i = 0; i < report->gpu_count; i++) {
        const struct gg_gpu *gpu = &report->gpus[i];
        gg_json_open(NULL, '{');
        gg_json_number("ordinal", (long long)i);
        gg_json_number("host_index", gpu->host_index);
        gg_json_string("model", gpu->model);
        gg_json_string("uuid", gpu->uuid);
        gg_json_string("bus_id", gpu->bus_id);
        gg_json_number("memory_mib", (long long)(gpu->memory_bytes >> 20));
        gg_json_number("numa_node", gpu->numa_node);
        gg_json_close('}');
    }
    gg_json_close(']');
    gg_json_findings(findings);
    gg_json_close('}');
}

static void print_text(const struct gg_task_facts *facts, const struct gg_driver_report *report,
                       const struct gg_findings *findings)
{
    struct gg_text table = gg_text_growing();
    gg_report_add_table(report, gg_escaped(facts->node).text, &table);
    /* One write, so that the tables of several tasks do not interleave on a terminal. */
    (void)setvbuf(stdout, NULL, _IOFBF, 0);
    (void)fputs(table.data, stdout);
    if (report->gpu_count && !facts->grant.is_known && !gg_findings_have(findings, GG_NOT_COMPARED))
        printf("No job's GPUs were compared with these: this process is not in a job's task.\n");
    gg_print_findings(findings);
    gg_text_free(&table);
}

static void log_node_faults(const struct gg_task_facts *facts, const struct gg_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        if (findings->items[i].fault != GG_FAULT_NODE)
            continue;
        struct gg_label user = gg_caller_name();
        struct gg_event event = gg_finding_event(&findings->items[i]);
        event.node = facts->node;
        event.job = gg_job_id_in(environ);
        event.user = user.text;
        gg_log(&event);
    }
}

static void ask_driver(unsigned seconds, struct gg_driver_report *report)
{
    gg_probe_driver(seconds && seconds <= LONGEST_TIMEOUT ? seconds : DEFAULT_TIMEOUT,
                    gg_job_mark_in(environ), report);
    gg_probe_topology(report);
}

int gg_command_check(const struct gg_arguments *arguments)
{
    static struct gg_driver_report report;
    struct gg_findings findings = {0};
    struct gg_job_context context;
    gg_context_here(environ, &context);
    struct gg_task_facts facts = gg_facts_here(environ, &context);
    facts.has_job = gg_job_id_in(environ) != NULL;
    /* A job without GPUs has no business waking other jobs'. */
    if (!facts.grant.is_known || facts.grant.holds) {
        ask_driver(arguments->timeout ? arguments->timeout : context.probe_timeout, &report);
        facts.driver = &report;
    }
    gg_judge_task(&facts, &findings);
    if (gg_needs_job_gpus(&facts, &findings)) {
        facts.grant.job = gg_controller_job_gpus(context.job, context.node);
        gg_findings_clear(&findings);
        gg_judge_task(&facts, &findings);
    }
    log_node_faults(&facts, &findings);
    gg_explain_faults(&facts, &findings);
    (arguments->json ? print_json : print_text)(&facts, &report, &findings);

    int status = gg_findings_have(&findings, GG_NOT_CHECKED) ? GG_EXIT_COULD_NOT : GG_EXIT_FINE;
    if (gg_findings_have_error(&findings))
        status = GG_EXIT_FOUND_ERROR;
    gg_findings_clear(&findings);
    gg_context_free(&context);
    return status;
}

int gg_command_probe(const struct gg_arguments *arguments)
{
    static struct gg_driver_report report;
    ask_driver(arguments->timeout, &report);
    report.layout_mark = GG_REPORT_LAYOUT_MARK;
    (void)fflush(stdout);
    gg_write_all(STDOUT_FILENO, (const char *)&report, sizeof report);
    /* A preloaded library must not get the chance to print after the report. */
    _exit(GG_EXIT_FINE);
}
