#include "doctor.h"

#include "gpuguard/base/child.h"
#include "gpuguard/base/environment.h"
#include "gpuguard/base/files.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CLIENT_WAIT_MS = 10000, PLUGIN_MAX = 64 << 20 };

struct trial {
    const char *client;
    const char *flag;
    int output;
};

static int start_client(void *context)
{
    const struct trial *trial = context;
    dup2(trial->output, STDOUT_FILENO);
    dup2(trial->output, STDERR_FILENO);
    setenv(GG_ENV_REPORT, "1", 1);
    unsetenv("SLURM_JOB_ID");
    unsetenv("SLURM_JOBID");
    /* The plugin ends the client before it submits. Without the plugin, no cluster can run this. */
    execlp(trial->client, trial->client, "--partition=gpuguard-doctor", "--nodes=999999",
           trial->flag, strcmp(trial->client, "sbatch") == 0 ? "--wrap=true" : "true", NULL);
    return 127;
}

/* What the client prints, malloc'ed; NULL if it is not installed. */
static char *output_of(const char *client, const char *flag)
{
    struct trial trial = {client, flag, memfd_create("output", MFD_CLOEXEC)};
    if (trial.output < 0)
        return NULL;
    struct gg_child_result result = gg_child_run(start_client, &trial, CLIENT_WAIT_MS);
    bool ran = result.end == GG_CHILD_EXITED && result.status != 127;
    char *text = ran && lseek(trial.output, 0, SEEK_SET) == 0
                     ? gg_read_fd(trial.output, 1 << 20, NULL)
                     : NULL;
    close(trial.output);
    return text;
}

static void examine_clients(struct gg_findings *findings)
{
    static const char *const trials[][2] = {
        {"sbatch", "--test-only"}, {"srun", "--test-only"}, {"salloc", "--immediate"}};
    for (size_t i = 0; i < GG_COUNT(trials); i++) {
        char *output = output_of(trials[i][0], trials[i][1]);
        if (output && strstr(output, "gpuguard: options hidden"))
            gg_add_finding(findings, GG_OPTIONS_UNREADABLE,
                           "the parsed options of %s cannot be read", trials[i][0]);
        else if (output && !strstr(output, "gpuguard: options readable"))
            gg_add_finding(findings, GG_PLUGIN_MISSING, "%s does not load the plugin, and says: %s",
                           trials[i][0], gg_escaped_part(output, strcspn(output, "\n")).text);
        free(output);
    }
}

/* 2205 for 22.05; 0 if no client tells. */
static unsigned installed_release(void)
{
    char *output = output_of("sbatch", "--version");
    uint64_t year = 0;
    uint64_t month = 0;
    for (struct gg_span rest = gg_span(output), line; gg_span_next(&rest, '\n', &line);) {
        struct gg_span word;
        if (gg_span_skip(&line, "slurm") && gg_span_next(&line, ' ', &word) &&
            gg_span_take_number(&line, &year) && gg_span_skip(&line, "."))
            gg_span_take_number(&line, &month);
    }
    free(output);
    return month ? (unsigned)(year * 100 + month) : 0;
}

static char *read_plugin(const struct gg_site *site, size_t *length)
{
    if (site->line.plugin[0] == '/')
        return gg_read_file(site->line.plugin, PLUGIN_MAX, length);
    char *bytes = NULL;
    errno = ENOENT;
    for (struct gg_span rest = gg_span(site->plugin_dirs), folder;
         !bytes && gg_span_next(&rest, ':', &folder);) {
        char path[PATH_MAX];
        gg_format(path, sizeof path, "%.*s/%s", (int)folder.length, folder.at, site->line.plugin);
        bytes = gg_read_file(path, PLUGIN_MAX, length);
    }
    return bytes;
}

static void examine_file(const struct gg_site *site, struct gg_findings *findings)
{
    size_t length;
    char *bytes = read_plugin(site, &length);
    struct gg_label name = gg_escaped(site->line.plugin);
    if (!bytes) {
        struct gg_finding *finding =
            gg_add_finding(findings, GG_PLUGIN_MISSING, "%s: %s", name.text, strerror(errno));
        if (strchr(site->line.plugin, '\r'))
            gg_advise(finding,
                      "The line ends in a carriage return: save the file with Unix line ends.");
        return;
    }
    long mark = gg_span_find((struct gg_span){bytes, length}, GG_BUILT_FOR_MARK);
    unsigned long version =
        mark < 0 ? 0 : strtoul(bytes + mark + strlen(GG_BUILT_FOR_MARK), NULL, 0);
    unsigned built = (unsigned)((version >> 16) * 100 + (version >> 8 & 0xff));
    unsigned installed = installed_release();
    free(bytes);
    if (mark < 0)
        gg_add_finding(findings, GG_PLUGIN_MISSING, "%s is not gpuguard's plugin", name.text);
    else if (installed && built != installed)
        gg_add_finding(findings, GG_WRONG_RELEASE,
                       "%s was built for Slurm %02u.%02u, and this is %02u.%02u", name.text,
                       built / 100, built % 100, installed / 100, installed % 100);
}

static void advise_line(struct gg_finding *finding)
{
    char path[PATH_MAX];
    char plugin[PATH_MAX];
    if (realpath("/proc/self/exe", plugin) &&
        gg_format(path, sizeof path, "%s/" GG_PLUGIN_FROM_COMMAND, dirname(plugin)) &&
        realpath(path, plugin))
        gg_advise(finding, "Add the line: optional %s", gg_escaped(plugin).text);
}

void gg_examine_plugin(const struct gg_installation *installation, struct gg_findings *findings)
{
    const struct gg_site *site = &installation->site;
    if (!site->line.found) {
        struct gg_finding *finding = gg_add_finding(
            findings, GG_NOT_ENABLED, "%s: %s", gg_escaped(site->plugstack).text,
            site->plugstack_error ? strerror(site->plugstack_error) : "no line loads gpuguard");
        if (site->line.passed_over[0])
            gg_advise(finding, "%s.", site->line.passed_over);
        else
            advise_line(finding);
        return;
    }
    if (site->line.repeated[0])
        gg_add_finding(findings, GG_REPEATED_LINE, "%s loads gpuguard again, after %s:%zu",
                       site->line.repeated, gg_escaped(site->line.file).text, site->line.number);
    if (installation->settings.problem[0])
        gg_advise(
            gg_add_finding(findings, GG_INVALID_SETTING, "%s", installation->settings.problem),
            "Nothing is enforced until %s:%zu is mended.", gg_escaped(site->line.file).text,
            site->line.number);
    size_t before = findings->count;
    examine_file(site, findings);
    /* The clients know nothing of a file that is only being tried out. */
    if (findings->count == before && !site->is_trial)
        examine_clients(findings);
}
