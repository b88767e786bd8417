#include "gpuguard/base/findings.h"

const struct gg_explanation *gg_explanation(enum gg_code code)
{
    static const struct gg_explanation explanations[] = {
#define GG_FINDING(name, code, severity, fault, meaning, remedy)                                   \
    {GG_##severity, GG_FAULT_##fault, meaning, remedy},
#include "gpuguard/base/catalogue.def"
#undef GG_FINDING
    };
    return &explanations[code];
}
