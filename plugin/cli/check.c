#include "commands.h"
#include "output.h"

#include "gpuguard/devices/driver.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT = 60 };

struct label {
    char text[24];
};

static struct label number_or_dash(int number)
{
    struct label label;
    gg_format(label.text, sizeof label.text, number < 0 ? "-" : "%d", number);
    return label;
}

static struct label cuda_release(const struct gg_driver_report *report)
{
    struct label label = {""};
    if (report->cuda_version > 0)
        gg_format(label.text, sizeof label.text, "%d.%d", report->cuda_version / 1000,
                  report->cuda_version % 1000 / 10);
    return label;
}

static const char *driver_version(const struct gg_driver_report *report)
{
    return gg_unless_empty(report->driver_version[0] ? report->driver_version
                                                     : report->kernel_version);
}

static void print_table(const struct gg_driver_report *report)
{
    int width = (int)strlen("model");
    for (size_t i = 0; i < report->gpu_count; i++) {
        int length = (int)strlen(gg_escaped(report->gpus[i].model).text);
        width = length > width ? length : width;
    }
    printf("gpuguard: %s: %zu GPU%s, driver %s, CUDA up to %s\n", gg_node_name(environ).text,
           report->gpu_count, report->gpu_count == 1 ? "" : "s",
           driver_version(report) ? gg_escaped(driver_version(report)).text : "of unknown version",
           cuda_release(report).text);
    printf("  device  host  %-*s  %-40s      memory  NUMA\n", width, "model", "UUID");
    for (size_t i = 0; i < report->gpu_count; i++) {
        const struct gg_gpu *gpu = &report->gpus[i];
        printf("  cuda:%-2zu %4s  %-*s  %-40s  %6" PRIu64 " MiB  %4s\n", i,
               number_or_dash(gpu->host_index).text, width, gg_escaped(gpu->model).text, gpu->uuid,
               gpu->memory_bytes >> 20, number_or_dash(gpu->numa_node).text);
    }
}

static void print_json(const struct gg_driver_report *report, const struct gg_findings *findings)
{
    gg_json_open(NULL, '{');
    gg_json_string("node", gg_node_name(environ).text);
    gg_json_string("driver_version", driver_version(report));
    gg_json_string("cuda_version", gg_unless_empty(cuda_release(report).text));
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

int gg_command_check(const struct gg_arguments *arguments)
{
    static struct gg_driver_report report;
    static struct gg_findings findings;
    uint64_t seconds = arguments->timeout;
    if (!seconds && (!gg_span_number(gg_span(getenv(GG_ENV_TIMEOUT)), 3600, &seconds) || !seconds))
        seconds = DEFAULT_TIMEOUT;
    struct gg_device_files files = gg_device_files_read("/dev");
    struct gg_grant grant = gg_grant_recorded(environ);
    /* A job without GPUs has no business waking other jobs'. */
    if (!grant.known || grant.holds) {
        gg_probe_driver((unsigned)seconds, &report);
        gg_probe_topology(&report);
    }
    gg_diagnose(environ, &files, &report, &findings);
    gg_log_task_findings(&findings, environ, false);
    gg_assign_blame(&findings, environ);

    if (arguments->json) {
        print_json(&report, &findings);
    } else {
        /* One write, so that the tables of several tasks do not interleave on a terminal. */
        (void)setvbuf(stdout, NULL, _IOFBF, 0);
        if (report.gpu_count)
            print_table(&report);
        gg_print_findings(&findings);
    }
    if (gg_findings_have_error(&findings))
        return GG_EXIT_FOUND_ERROR;
    return gg_findings_have(&findings, GG_NOT_CHECKED) ? GG_EXIT_COULD_NOT : GG_EXIT_FINE;
}
