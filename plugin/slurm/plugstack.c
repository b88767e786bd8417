#include "gpuguard/slurm/plugstack.h"

#include "gpuguard/base/files.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_MAX = 1 << 20, FILES_MAX = 256 };

struct reading {
    struct gg_plugstack_line *line;
    unsigned files_left; /* ends a circle of includes */
};

/* Slurm splits at spaces and tabs only, so a carriage return stays part of a word. */
static struct gg_span next_word(struct gg_span *rest)
{
    while (gg_span_skip(rest, " ") || gg_span_skip(rest, "\t"))
        continue;
    struct gg_span word = {rest->at, 0};
    while (word.length < rest->length && word.at[word.length] != ' ' &&
           word.at[word.length] != '\t')
        word.length++;
    *rest = gg_span_from(*rest, word.length);
    return word;
}

static struct gg_span file_name(struct gg_span path)
{
    struct gg_span name = path;
    for (struct gg_span rest = path; gg_span_next(&rest, '/', &name);)
        continue;
    return name;
}

static bool names_gpuguard(struct gg_span plugin)
{
    struct gg_span name = file_name(plugin);
    return gg_span_skip(&name, "gpuguard");
}

static bool names_container_plugin(struct gg_span plugin)
{
    return gg_list_matches("*pyxis*,*container*,*enroot*,*shifter*,*skybox*",
                           GG_ESCAPED_SPAN(file_name(plugin)));
}

static int read_file(struct reading *reading, const char *path);

// NOLINTNEXTLINE(misc-no-recursion): bounded by files_left
static void include(struct reading *reading, const char *from, struct gg_span pattern)
{
    const char *slash = strrchr(from, '/');
    int folder_length = pattern.at[0] == '/' || !slash ? 0 : (int)(slash - from + 1);
    char path[PATH_MAX];
    glob_t matches;
    if (!gg_format(path, sizeof path, "%.*s%.*s", folder_length, from, (int)pattern.length,
                   pattern.at) ||
        glob(path, 0, NULL, &matches) != 0)
        return;
    for (size_t i = 0; i < matches.gl_pathc; i++)
        read_file(reading, matches.gl_pathv[i]);
    globfree(&matches);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by files_left
static void read_text(struct reading *reading, const char *path, struct gg_span text)
{
    struct gg_plugstack_line *line = reading->line;
    size_t number = 0;
    for (struct gg_span whole, rest; !line->repeated[0] && gg_span_next(&text, '\n', &whole);) {
        number++;
        gg_span_next(&whole, '#', &rest);
        struct gg_span keyword = next_word(&rest);
        struct gg_span plugin = next_word(&rest);
        bool required = gg_span_is(keyword, "required");
        bool is_plugin = required || gg_span_is(keyword, "optional");
        bool loads = is_plugin && names_gpuguard(plugin);
        if (gg_span_is(keyword, "include") && plugin.length) {
            include(reading, path, plugin);
            if (plugin.at[plugin.length - 1] == '\r')
                gg_format(line->why_not_found, sizeof line->why_not_found,
                          "%s:%zu ends in a carriage return: save the file with Unix line ends",
                          gg_escaped(path).text, number);
        } else if (loads && line->found) {
            gg_format(line->repeated, sizeof line->repeated, "%s:%zu", gg_escaped(path).text,
                      number);
        } else if (loads) {
            line->found = true;
            line->required = required;
            line->number = number;
            gg_format(line->file, sizeof line->file, "%s", path);
            gg_span_copy(plugin, line->plugin, sizeof line->plugin);
            gg_span_copy(rest, line->words, sizeof line->words);
        } else if (is_plugin && !line->found && names_container_plugin(plugin)) {
            line->container_plugin = gg_escaped_part(plugin.at, plugin.length);
        } else if (names_gpuguard(plugin) || names_gpuguard(keyword)) {
            gg_format(line->why_not_found, sizeof line->why_not_found,
                      "%s:%zu starts with '%s', where Slurm wants exactly optional or required%s",
                      gg_escaped(path).text, number, GG_ESCAPED_SPAN(keyword),
                      keyword.at[0] == '\xef' ? ": save the file without a byte-order mark" : "");
        }
    }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by files_left
static int read_file(struct reading *reading, const char *path)
{
    if (!reading->files_left) {
        gg_format(reading->line->why_not_found, sizeof reading->line->why_not_found,
                  "Only the first %d included files were read: check that no file includes itself",
                  FILES_MAX);
        return 0;
    }
    reading->files_left--;
    size_t length;
    char *text = gg_read_file(path, FILE_MAX, &length);
    if (!text)
        return -1;
    if (length > 1 && (gg_span_find((struct gg_span){text, 2}, "\xff") >= 0))
        gg_format(reading->line->why_not_found, sizeof reading->line->why_not_found,
                  "%s is in UTF-16: save it as UTF-8", gg_escaped(path).text);
    else if (strchr(text, '\r') && !strchr(text, '\n'))
        gg_format(reading->line->why_not_found, sizeof reading->line->why_not_found,
                  "%s has only carriage returns: save it with Unix line ends",
                  gg_escaped(path).text);
    read_text(reading, path, (struct gg_span){text, length});
    free(text);
    return 0;
}

int gg_plugstack_read(const char *path, struct gg_plugstack_line *line)
{
    return read_file(&(struct reading){line, FILES_MAX}, path);
}

void gg_plugstack_parse(const char *path, struct gg_span text, struct gg_plugstack_line *line)
{
    read_text(&(struct reading){line, FILES_MAX}, path, text);
}

int gg_plugstack_settings(const struct gg_plugstack_line *line, struct gg_settings *settings)
{
    char copy[sizeof line->words];
    char *words[sizeof copy / 2];
    int count = 0;
    char *rest;
    memcpy(copy, line->words, sizeof copy);
    for (char *word = strtok_r(copy, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        words[count++] = word;
    return gg_settings_parse(settings, count, words);
}
