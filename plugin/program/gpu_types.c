/* Slurm knows a GPU only by the name that the site gave its type. */
#include "gpuguard/program/build.h"

#include <ctype.h>

/* "rtx6000" and the like are left out, because cards of several generations have that name. */
static const struct {
    int capability;
    char models[100];
} generations[] = {
    {35, "k20,k20m,k20x,k40,k40m"},
    {37, "k80"},
    {52, "m40,m60"},
    {60, "p100"},
    {61, "p4,p40,p4000,p5000,p6000,1070,1080,1080ti,titanxp"},
    {70, "v100,v100s,titanv"},
    {75, "t4,2070,2080,2080ti,rtx8000,titanrtx"},
    {80, "a100,a800,a30"},
    {86, "a2,a10,a10g,a16,a40,a4000,a4500,a5000,a5500,a6000,3070,3080,3080ti,3090"},
    {89, "l4,l20,l40,l40s,4070,4080,4090,ada,6000ada"},
    {90, "h20,h100,h200,h800,gh200"},
    {100, "b100,b200,gb200"},
    {103, "b300,gb300"},
    {120, "5080,5090"},
};

static int capability_of_word(struct gg_span word)
{
    static const char makers[][8] = {"nvidia", "tesla", "geforce", "gtx", "rtx"};
    for (size_t skipped = 0;; skipped++) {
        for (size_t i = 0; i < GG_COUNT(generations); i++)
            if (word.length && gg_list_has(generations[i].models, word))
                return generations[i].capability;
        if (skipped == GG_COUNT(makers))
            return 0;
        gg_span_skip(&word, makers[skipped]);
    }
}

int gg_capability_of_type(struct gg_span type)
{
    char words[128];
    int found = 0;
    if (!gg_span_copy(type, words, sizeof words))
        return 0;
    for (char *at = words; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : ' ');
    for (struct gg_span rest = gg_span(words), word; gg_span_next_word(&rest, &word);) {
        int capability = capability_of_word(word);
        if (found && capability && capability != found)
            return 0;
        found = capability ? capability : found;
    }
    return found;
}
