/* Walks the client's command line with Slurm's own option table, to find what Slurm did not keep.
 */
#include "options.h"

#include "api.h"
#include "gpuguard/base/files.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COMMAND_LINE_MAX = 4 << 20 };

struct command_line {
    int count;
    char **words;
    const struct option *table;
    const char *letters;
};

static void note_flag(const struct command_line *line, int value, struct gg_text *flags)
{
    for (const struct option *option = line->table; option->name; option++)
        if (option->val == value && !gg_list_has(flags->data, gg_span(option->name)))
            gg_text_join(flags, ",", option->name);
}

/* Returns where the script or program stands, or `count`. */
static int walk(const struct command_line *line, struct gg_invocation *invocation)
{
    int start = 0;
    for (unsigned segment = 0;; segment++) {
        /* The last segment also applies to any further components of the script. */
        bool applies = segment <= invocation->component;
        char unused[sizeof invocation->flags];
        struct gg_text flags = gg_text_in(applies ? invocation->flags : unused, sizeof unused);
        optind = 0;
        for (int value; (value = getopt_long(line->count - start, line->words + start,
                                             line->letters, line->table, NULL)) != -1;)
            note_flag(line, value, &flags);
        start += optind;
        if (start >= line->count || strcmp(line->words[start], ":") != 0)
            return start < line->count ? start : line->count;
        invocation->heterogeneous = true;
    }
}

static int find_operand(struct command_line *line, struct gg_invocation *invocation)
{
    struct option *(*create)(void *, char **) = dlsym(RTLD_DEFAULT, "slurm_option_table_create");
    void (*destroy)(struct option *) = dlsym(RTLD_DEFAULT, "slurm_option_table_destroy");
    if (!create || !destroy)
        return line->count;
    char *letters = NULL;
    struct option *table = create(gg_parsed_options(), &letters);
    line->table = table;
    line->letters = letters;

    int host_index = optind;
    int host_errors = opterr;
    opterr = 0;
    int operand = table && letters ? walk(line, invocation) : line->count;
    optind = host_index;
    opterr = host_errors;
    destroy(table);
    gg_slurm_free(letters);
    return operand;
}

static void split_words(char *text, size_t length, struct command_line *line)
{
    size_t most = 1;
    for (size_t i = 0; i < length; i++)
        most += text[i] == '\0';
    line->words = calloc(most + 1, sizeof *line->words);
    for (size_t at = 0; line->words && at < length; at += strlen(text + at) + 1)
        line->words[line->count++] = text + at;
}

static void read_script(struct gg_client *client, const char *path)
{
    struct gg_script *script = &client->invocation.script;
    const char *wrapped = path ? NULL : gg_client_option(client, "wrap");
    if (wrapped) {
        *script = (struct gg_script){"--wrap", gg_span(wrapped)};
    } else if (path) {
        size_t length = 0;
        const char *text = gg_client_keep(client, gg_read_file(path, GG_SCRIPT_MAX, &length));
        *script = (struct gg_script){path, {text, text ? length : 0}};
    }
    client->invocation.heterogeneous |= gg_script_is_heterogeneous(script);
}

void gg_client_read_invocation(struct gg_client *client)
{
    struct gg_invocation *invocation = &client->invocation;
    invocation->environment = environ;
    invocation->variable_prefix = client->kind == GG_SBATCH   ? "SBATCH_"
                                  : client->kind == GG_SALLOC ? "SALLOC_"
                                                              : "SLURM_";
    size_t length = 0;
    char *text =
        gg_client_keep(client, gg_read_file("/proc/self/cmdline", COMMAND_LINE_MAX, &length));
    struct command_line line = {0};
    if (text)
        split_words(text, length, &line);
    if (line.count) {
        int operand = find_operand(&line, invocation);
        struct gg_text trailing = GG_TEXT(invocation->trailing);
        for (int i = operand + 1; i < line.count && !trailing.cut; i++)
            gg_text_join(&trailing, " ", line.words[i]);
        if (client->kind == GG_SBATCH)
            read_script(client, line.words[operand]);
    }
    free(line.words);
}
