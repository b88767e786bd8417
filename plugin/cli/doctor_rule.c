#include "doctor.h"

#include "gpuguard/base/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Returns the file's text, malloc'ed, or NULL. */
static char *examine_rule_file(const struct gg_installation *installation, const char *path,
                               struct gg_findings *findings)
{
    char *text = gg_read_file(path, 16 << 20, NULL);
    bool is_rule = text && strstr(text, GG_RULE_MARK);
    if (!text && errno == ENOENT && gg_glob_matches(gg_span("*/gpuguard.lua"), path))
        gg_add_finding(findings, GG_RULE_NOT_IN_FORCE, "job_submit.lua calls %s, which is missing",
                       gg_escaped(path).text);
    else if (is_rule && !installation->site.runs_lua)
        gg_add_finding(findings, GG_RULE_NOT_IN_FORCE,
                       "%s is installed, but JobSubmitPlugins has no lua", gg_escaped(path).text);
    else if (is_rule && !strstr(text, gg_rule_stamp(installation).text))
        gg_add_finding(findings, GG_RULE_OUT_OF_DATE,
                       "%s is not what controller-rule would print now", gg_escaped(path).text);
    return text;
}

/* job_submit.lua itself, and the file that its dofile line names. */
void gg_examine_rule(const struct gg_installation *installation, struct gg_findings *findings)
{
    if (!installation->cluster || installation->settings.problem[0])
        return;
    char path[PATH_MAX];
    gg_format(path, sizeof path, "%s/job_submit.lua", installation->site.config_folder);
    char *text = examine_rule_file(installation, path, findings);
    for (struct gg_span rest = gg_span(text), line; gg_span_next(&rest, '\n', &line);) {
        struct gg_span part;
        char quote = gg_span_find(line, "\"") >= 0 ? '"' : '\'';
        line = gg_span_trim(line);
        if (gg_span_find(line, "dofile") >= 0 && !gg_span_skip(&line, "--") &&
            gg_span_next(&line, quote, &part) && gg_span_next(&line, quote, &part) &&
            gg_span_copy(part, path, sizeof path))
            free(examine_rule_file(installation, path, findings));
    }
    free(text);
}
