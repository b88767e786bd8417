/* default-port: a server on its well-known port. */
#include "script_warnings.h"

#include <stdlib.h>
#include <string.h>

static const struct tool {
    char command[12];
    char title[12];
    char port[5];
    char variable[20];
    unsigned port_var;
} tools[] = {
    {"jupyter", "Jupyter", "8888", "JUPYTER_PORT", GG_VARS_JUPYTER},
    {"visdom", "Visdom", "8097", "VISDOM_PORT", GG_VARS_VISDOM},
    {"tensorboard", "TensorBoard", "6006", "TENSORBOARD_PORT", GG_VARS_TENSORBOARD},
};

static bool gives_port(struct gg_span code, const char *port)
{
    for (struct gg_span word; gg_span_next_word(&code, &word);) {
        long equals = gg_span_find(word, "=");
        struct gg_span flag = {word.at, equals < 0 ? word.length : (size_t)equals};
        struct gg_span ending = gg_span_from(flag, flag.length > 5 ? flag.length - 5 : 0);
        if (word.at[0] != '-' || !(gg_span_is(ending, "-port") || gg_span_is(ending, ".port")))
            continue;
        struct gg_span value = gg_span_from(word, flag.length + 1);
        if (equals < 0)
            gg_span_next_word(&code, &value);
        if (value.length && strchr("&;", value.at[value.length - 1]))
            value.length--;
        if (gg_span_is(gg_span_unquote(value), port))
            return true;
    }
    return false;
}

static void warn_of_port(const struct gg_script *script, size_t line, const struct tool *tool,
                         struct gg_findings *findings)
{
    struct gg_finding *finding = gg_add_finding(
        findings, GG_DEFAULT_PORT, "%s:%zu gives %s port %s, which another job may hold",
        gg_escaped(script->name).text, line, tool->title, tool->port);
    char assignment[sizeof tool->variable + sizeof tool->port + 1];
    gg_format(assignment, sizeof assignment, "%s=%s", tool->variable, tool->port);
    if (gg_span_find(script->text, assignment) >= 0)
        gg_advise(finding, "Remove %s: the job gets that variable, with a port of its own.",
                  assignment);
    else
        gg_advise(finding, "Write \"$%s\" in its place: that port is this job's own.",
                  tool->variable);
}

void gg_warn_of_ports(const struct gg_script *script, unsigned port_vars,
                      struct gg_findings *findings)
{
    unsigned unwarned = 0;
    for (const struct tool *tool = tools; tool < tools + GG_COUNT(tools); tool++)
        if (gg_span_find(script->text, tool->port) >= 0)
            unwarned |= port_vars & tool->port_var;
    struct gg_script_reader *reader = unwarned ? gg_script_reader_new(script) : NULL;
    for (const struct gg_command *command;
         unwarned && (command = gg_script_next_command(reader));) {
        if (!command->name.length || gg_command_only_prints(command))
            continue;
        for (const struct tool *tool = tools; tool < tools + GG_COUNT(tools); tool++) {
            if ((unwarned & tool->port_var) && gg_span_find(command->text, tool->command) >= 0 &&
                gives_port(command->text, tool->port)) {
                warn_of_port(script, command->line, tool, findings);
                unwarned &= ~tool->port_var;
            }
        }
    }
    free(reader);
}
