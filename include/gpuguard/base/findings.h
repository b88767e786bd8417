/* Findings are data. The catalogue gives each its code, and the checks fill in what they saw. */
#pragma once

#include "gpuguard/base/text.h"

enum gg_code {
#define GG_FINDING(name, code, severity, fault, meaning, remedy) GG_##name,
#include "gpuguard/base/catalogue.def"
#undef GG_FINDING
    GG_CODE_COUNT
};

enum gg_severity { GG_NOTE, GG_WARNING, GG_ERROR };
enum gg_fault { GG_FAULT_NOBODY, GG_FAULT_REQUEST, GG_FAULT_NODE, GG_FAULT_EITHER, GG_FAULT_SITE };

struct gg_finding {
    enum gg_code code;
    enum gg_severity severity; /* starts as the catalogue's; a check may change either */
    enum gg_fault fault;
    /* Either ends in "..." if it was too long. Users' text in them has been through gg_escaped. */
    char seen[896];    /* one line */
    char advice[1280]; /* more lines, separated by newlines */
};

/* A list that grows. Start it zeroed, and end it with gg_findings_clear. */
struct gg_findings {
    size_t count;
    struct gg_finding *items;
};

/*
 * The result is valid until the next call. It is never NULL: without memory the finding is lost,
 * which can only let a job pass.
 */
struct gg_finding *gg_add_finding(struct gg_findings *findings, enum gg_code code, const char *seen,
                                  ...) GG_PRINTF(3, 4);
void gg_findings_clear(struct gg_findings *findings);
/* Adds one line of advice. */
void gg_advise(struct gg_finding *finding, const char *line, ...) GG_PRINTF(2, 3);

bool gg_findings_have(const struct gg_findings *findings, enum gg_code code);
bool gg_findings_have_error(const struct gg_findings *findings);
/* For modes that report and never stop. */
void gg_findings_soften(struct gg_findings *findings);

const char *gg_code_name(enum gg_code code);
const char *gg_severity_name(enum gg_severity severity);
const char *gg_fault_name(enum gg_fault fault);

/* `speaker` ("sbatch") may be NULL. */
void gg_finding_format(struct gg_text *text, const struct gg_finding *finding, const char *speaker);
/* One write to `fd` for each finding, so that tasks do not interleave. */
void gg_finding_print(int fd, const struct gg_finding *finding, const char *speaker);
void gg_findings_print(int fd, const struct gg_findings *findings, const char *speaker);

/* The long texts, which only the command and the manual link. */
struct gg_explanation {
    enum gg_severity severity;
    enum gg_fault fault;
    const char *meaning;
    const char *remedy;
};
const struct gg_explanation *gg_explanation(enum gg_code code);
