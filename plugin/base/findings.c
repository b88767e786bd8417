#include "gpuguard/base/findings.h"

#include "gpuguard/base/span.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    char code[28];
    enum gg_severity severity;
    enum gg_fault fault;
} catalogue[] = {
#define GG_FINDING(name, code, severity, fault, meaning, remedy)                                   \
    {code, GG_##severity, GG_FAULT_##fault},
#include "gpuguard/base/catalogue.def"
#undef GG_FINDING
};

struct gg_finding *gg_add_finding(struct gg_findings *findings, enum gg_code code, const char *seen,
                                  ...)
{
    static struct gg_finding lost;
    struct gg_finding *items = realloc(findings->items, (findings->count + 1) * sizeof *items);
    if (items)
        findings->items = items;
    struct gg_finding *finding = items ? &items[findings->count++] : &lost;
    finding->code = code;
    finding->severity = catalogue[code].severity;
    finding->fault = catalogue[code].fault;
    finding->advice[0] = '\0';
    struct gg_text text = GG_TEXT(finding->seen);
    va_list values;
    va_start(values, seen);
    gg_text_add_values(&text, seen, values);
    va_end(values);
    gg_text_mark_cut(&text);
    return finding;
}

void gg_findings_clear(struct gg_findings *findings)
{
    free(findings->items);
    *findings = (struct gg_findings){0};
}

void gg_advise(struct gg_finding *finding, const char *line, ...)
{
    struct gg_text text = {
        .data = finding->advice, .size = sizeof finding->advice, .length = strlen(finding->advice)};
    if (text.length)
        gg_text_add(&text, "\n");
    va_list values;
    va_start(values, line);
    gg_text_add_values(&text, line, values);
    va_end(values);
    gg_text_mark_cut(&text);
}

bool gg_findings_have(const struct gg_findings *findings, enum gg_code code)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].code == code)
            return true;
    return false;
}

bool gg_findings_have_error(const struct gg_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].severity == GG_ERROR)
            return true;
    return false;
}

void gg_findings_soften(struct gg_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].severity == GG_ERROR)
            findings->items[i].severity = GG_WARNING;
}

const char *gg_code_name(enum gg_code code)
{
    return catalogue[code].code;
}

const char *gg_severity_name(enum gg_severity severity)
{
    return severity == GG_ERROR ? "error" : severity == GG_WARNING ? "warning" : "note";
}

const char *gg_fault_name(enum gg_fault fault)
{
    static const char names[][16] = {"nobody", "request", "node", "request or node", "site"};
    return names[fault];
}

void gg_finding_format(struct gg_text *text, const struct gg_finding *finding, const char *speaker)
{
    const char *severity = gg_severity_name(finding->severity);
    if (speaker)
        gg_text_add(text, "%s: %s: gpuguard: ", speaker, severity);
    else
        gg_text_add(text, "gpuguard: %s: ", severity);
    gg_text_add(text, "%s [%s]\n", finding->seen, gg_code_name(finding->code));
    for (struct gg_span rest = gg_span(finding->advice), line; gg_span_next(&rest, '\n', &line);)
        if (line.length)
            gg_text_add(text, "  %.*s\n", (int)line.length, line.at);
}

void gg_finding_print(int fd, const struct gg_finding *finding, const char *speaker)
{
    struct gg_text text = gg_text_growing();
    gg_finding_format(&text, finding, speaker);
    gg_write_all(fd, text.data, text.length);
    gg_text_free(&text);
}

void gg_findings_print(int fd, const struct gg_findings *findings, const char *speaker)
{
    for (size_t i = 0; i < findings->count; i++)
        gg_finding_print(fd, &findings->items[i], speaker);
}
