#include "commands.h"
#include "output.h"

#include "gpuguard/devices/report.h"
#include "gpuguard/slurm/site.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

static const struct command {
    const char *name;
    const char *usage;
    const char *summary;
    int (*run)(const struct gg_arguments *);
} commands[] = {
    {"check", "[--json] [--timeout SECONDS]", "Say whether CUDA will work here, and if not, why",
     gg_command_check},
    {"ports", "[--json] [JOBID]", "Print a job's ports, start commands and ssh tunnel",
     gg_command_ports},
    {"explain", "[CODE]", "Say what a finding means, or list them all", gg_command_explain},
    {"doctor", "[--json] [--plugstack FILE]", "Check this installation against the cluster",
     gg_command_doctor},
    {"controller-rule", "[--plugstack FILE]",
     "Print a job_submit.lua that enforces the GPU request", gg_command_controller_rule},
};

static int print_help(FILE *stream, const struct command *only)
{
    for (const struct command *command = commands; command < commands + GG_COUNT(commands);
         command++)
        if (!only || command == only)
            (void)fprintf(stream, "gpuguard %s %s\n    %s\n", command->name, command->usage,
                          command->summary);
    if (!only)
        (void)fprintf(stream, "gpuguard --version\n");
    (void)fprintf(
        stream, "\nExit status: 0 fine, 1 an error was found, 2 wrong usage or could not check.\n");
    return stream == stdout ? GG_EXIT_FINE : GG_EXIT_COULD_NOT;
}

static int wrong_usage(const struct command *command, const char *word)
{
    return gg_could_not("cannot use '%s'. Usage: gpuguard %s %s", gg_escaped(word).text,
                        command->name, command->usage);
}

static int run(const struct command *command, int count, char **words)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"plugstack", required_argument, NULL, 'p'},
        {"timeout", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };
    struct gg_arguments arguments = {0};
    uint64_t seconds = 0;
    opterr = 0;
    for (int index = 0, option; (option = getopt_long(count, words, "h", options, &index)) != -1;) {
        if (option == 'h')
            return print_help(stdout, command);
        if (option == '?')
            return wrong_usage(command, words[optind - 1]);
        if (!strstr(command->usage, options[index].name))
            return gg_could_not("%s has no --%s", command->name, options[index].name);
        if (option == 't' && (!gg_span_number(gg_span(optarg), 3600, &seconds) || !seconds))
            return gg_could_not("--timeout takes whole seconds, from 1 to 3600");
        arguments.json |= option == 'j';
        arguments.timeout = (unsigned)seconds;
        if (option == 'p')
            arguments.plugstack = optarg;
    }
    if (optind < count && (strstr(command->usage, "[JOBID]") || strstr(command->usage, "[CODE]")))
        arguments.operand = words[optind++];
    return optind < count ? wrong_usage(command, words[optind]) : command->run(&arguments);
}

static int dispatch(int count, char **words)
{
    if (count < 2)
        return print_help(stderr, NULL);
    struct gg_span first = gg_span(words[1]);
    if (gg_list_has("--help,-h,help", first))
        return print_help(stdout, NULL);
    if (gg_list_has("--version,-V", first)) {
        printf("gpuguard %s, built for Slurm %s\n", GG_VERSION, gg_slurm_release().text);
        return GG_EXIT_FINE;
    }
    if (gg_span_is(first, GG_PROBE_SUBCOMMAND))
        return run(&(struct command){GG_PROBE_SUBCOMMAND, "timeout", "", gg_command_probe},
                   count - 1, words + 1);
    char buffer[100];
    struct gg_text names = GG_TEXT(buffer);
    for (size_t i = 0; i < GG_COUNT(commands); i++) {
        if (gg_span_is(first, commands[i].name))
            return run(&commands[i], count - 1, words + 1);
        gg_text_join(&names, ",", commands[i].name);
    }
    return gg_could_not("there is no subcommand '%s'. Did you mean %s? See gpuguard --help.",
                        gg_escaped(words[1]).text, GG_ESCAPED_SPAN(gg_nearest(first, buffer)));
}

int main(int count, char **words)
{
    int status = dispatch(count, words);
    /* Half a controller rule on a full disk must not look like success. */
    return fflush(stdout) == 0 && !ferror(stdout) ? status
                                                  : gg_could_not("cannot write the output");
}
