#include "commands.h"
#include "output.h"

#include "gpuguard/base/span.h"

#include <stdio.h>

enum { WIDTH = 78 };

static void print_paragraph(const char *paragraph)
{
    size_t column = WIDTH;
    for (struct gg_span rest = gg_span(paragraph), word; gg_span_next_word(&rest, &word);) {
        if (column + word.length >= WIDTH) {
            printf("\n ");
            column = 1;
        }
        printf(" %.*s", (int)word.length, word.at);
        column += word.length + 1;
    }
    printf("\n");
}

static void explain(enum gg_code code)
{
    const struct gg_explanation *explanation = gg_explanation(code);
    printf("%s (%s; fault: %s)\n", gg_code_name(code), gg_severity_name(explanation->severity),
           gg_fault_name(explanation->fault));
    print_paragraph(explanation->meaning);
    print_paragraph(explanation->remedy);
}

/* People also type CUDA's error number, or the start of a code. */
static bool explain_related(struct gg_span typed)
{
    uint64_t number;
    char sought[64];
    bool is_number = gg_span_number(typed, 9999, &number);
    bool found = false;
    if (!typed.length ||
        !gg_format(sought, sizeof sought, is_number ? "*error %.*s[!0-9]*" : "%.*s-*",
                   (int)typed.length, typed.at))
        return false;
    for (enum gg_code code = 0; code < GG_CODE_COUNT; code++) {
        if (!gg_glob_matches(gg_span(sought),
                             is_number ? gg_explanation(code)->meaning : gg_code_name(code)))
            continue;
        printf("%s", found ? "\n" : "");
        explain(code);
        found = true;
    }
    return found;
}

int gg_command_explain(const struct gg_arguments *arguments)
{
    /* People paste the code with its brackets. */
    struct gg_span typed = gg_span_trim(gg_span(arguments->operand));
    if (gg_span_skip(&typed, "[") && typed.length && typed.at[typed.length - 1] == ']')
        typed.length--;
    char buffer[GG_CODE_COUNT * 32];
    struct gg_text codes = GG_TEXT(buffer);
    for (enum gg_code code = 0; code < GG_CODE_COUNT; code++) {
        if (!arguments->operand) {
            printf("%-27s %s\n", gg_code_name(code),
                   gg_severity_name(gg_explanation(code)->severity));
        } else if (gg_span_is_any_case(typed, gg_code_name(code))) {
            explain(code);
            return GG_EXIT_FINE;
        }
        gg_text_join(&codes, ",", gg_code_name(code));
    }
    if (!arguments->operand || explain_related(typed))
        return GG_EXIT_FINE;
    return gg_could_not("there is no finding '%s'. Did you mean %s? `gpuguard explain` lists them.",
                        GG_ESCAPED_SPAN(typed), GG_ESCAPED_SPAN(gg_nearest(typed, buffer)));
}
