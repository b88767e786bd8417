/* The file that config= names. Root reads it too, so it is opened first and checked afterwards. */
#include "setting_table.h"

#include "gpuguard/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOO_LARGE "it is larger than 256 KiB"

/* What editors and word processors write, and the plain character for it; 0 for none. */
static const struct {
    char typed[4];
    char plain;
} signs[] = {
    {"\xef\xbb\xbf", 0},   {"\xe2\x80\x8b", 0},   {"\xc2\xa0", ' '},      {"\xe2\x80\xaf", ' '},
    {"\xe3\x80\x80", ' '}, {"\xef\xbc\x8c", ','}, {"\xe2\x80\x98", '\''}, {"\xe2\x80\x99", '\''},
    {"\xe2\x80\x9c", '"'}, {"\xe2\x80\x9d", '"'}, {"\xe2\x80\x9e", '"'},
};

/* Takes one character from `rest`. Every kind of line end gives a newline. */
static char next_plain(struct gg_span *rest)
{
    char first = rest->at[0];
    for (size_t i = 0; (unsigned char)first >= 0x80 && i < GG_COUNT(signs); i++)
        if (gg_span_skip(rest, signs[i].typed))
            return signs[i].plain;
    *rest = gg_span_from(*rest, 1);
    if (first == '\t')
        return ' ';
    if (first != '\r')
        return first;
    gg_span_skip(rest, "\n");
    return '\n';
}

static char *append(char *end, struct gg_span text)
{
    if (text.length)
        memmove(end, text.at, text.length);
    return end + text.length;
}

static struct gg_span bare(struct gg_span text)
{
    return gg_span_trim(gg_span_unquote(gg_span_trim(text)));
}

/* In "a", "b" the first and the last quote are no pair. */
static struct gg_span without_outer_quotes(struct gg_span text)
{
    struct gg_span inner = gg_span_unquote(text);
    return inner.length < text.length && !memchr(inner.at, text.at[0], inner.length) ? inner : text;
}

/* Quotes may stand round the whole list, round an item, or round a part of one. */
static char *append_list(char *end, struct gg_span list)
{
    list = without_outer_quotes(list);
    const char *start = end;
    for (struct gg_span item, glob; gg_span_next(&list, ',', &item);) {
        item = without_outer_quotes(gg_span_trim(item));
        if (item.length && end > start)
            *end++ = ',';
        if (gg_span_find(item, ":") >= 0 && gg_span_next(&item, ':', &glob)) {
            end = append(end, bare(glob));
            *end++ = ':';
        }
        end = append(end, bare(item));
    }
    return end;
}

/* Rewrites a line, in place, as the word that plugstack.conf would have. It never grows. */
static struct gg_span as_word(char *line, size_t length)
{
    struct gg_span rest = gg_span_trim((struct gg_span){line, length});
    if (gg_span_skip(&rest, "#"))
        return gg_span("");
    long comment = gg_span_find(rest, " #");
    if (comment >= 0)
        rest = gg_span_trim((struct gg_span){rest.at, (size_t)comment});
    struct gg_span name;
    if (gg_span_find(rest, "=") < 0 || !gg_span_next(&rest, '=', &name))
        return rest;
    const struct gg_setting *setting = gg_setting_named(bare(name));
    char *end = append(line, bare(name));
    *end++ = '=';
    bool is_list = setting && (setting->in_doubt[0] || setting->kind == GG_SETTING_NAMES ||
                               setting->kind == GG_SETTING_FLAGS);
    end = is_list ? append_list(end, gg_span_trim(rest)) : append(end, bare(rest));
    return (struct gg_span){line, (size_t)(end - line)};
}

static int reject_file(struct gg_settings *settings, const char *why)
{
    gg_settings_add_problem(settings, "unusable settings file %s (%s)",
                            gg_escaped(settings->config).text, why);
    return gg_settings_finish(settings);
}

int gg_settings_add_text(struct gg_settings *settings, struct gg_span text)
{
    if (text.length > GG_SETTINGS_FILE_MAX)
        return reject_file(settings, TOO_LARGE);
    if (text.length && memchr(text.at, '\0', text.length))
        return reject_file(settings, "it is in UTF-16, or is not text: save it as UTF-8");
    char *line = malloc(text.length + 1);
    if (!line)
        return reject_file(settings, strerror(ENOMEM));
    /* Once the list of problems is full, the rest of a wrong file need not be read. */
    const size_t full = sizeof settings->problem - strlen("... ");
    for (size_t number = 1; text.length && strlen(settings->problem) < full; number++) {
        size_t length = 0;
        for (char plain; text.length && (plain = next_plain(&text)) != '\n';)
            if (plain)
                line[length++] = plain;
        gg_settings_take(settings, as_word(line, length), number);
    }
    free(line);
    return gg_settings_finish(settings);
}

static bool is_administrators(const struct stat *status, uid_t administrator)
{
    return status->st_uid == 0 || status->st_uid == administrator;
}

/* These two return why it cannot be trusted, or NULL. */
static const char *check_folder(int folder, uid_t administrator)
{
    struct stat status;
    if (fstat(folder, &status) < 0)
        return strerror(errno);
    if (!is_administrators(&status, administrator))
        return "its folder belongs neither to root nor to SlurmUser";
    /* The sticky bit keeps users from replacing a file that is not theirs. */
    if ((status.st_mode & (S_IWGRP | S_IWOTH)) && !(status.st_mode & S_ISVTX))
        return "users can write to its folder: use chmod go-w";
    return status.st_mode & S_IXOTH ? NULL : "users cannot enter its folder: use chmod a+x";
}

static const char *check_file(int file, uid_t administrator)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "it is not a plain file";
    if (!is_administrators(&status, administrator))
        return "it belongs neither to root nor to SlurmUser";
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return "users can write to it: use chmod go-w";
    /* sbatch runs as the user. Root must come to the same result, and must quote no secret. */
    return status.st_mode & S_IROTH ? NULL : "users cannot read it: use chmod a+r";
}

/* Returns a descriptor, or -1 with the reason in `why`. `path` is absolute. */
static int open_trusted(const char *path, uid_t administrator, const char **why)
{
    const char *name = strrchr(path, '/') + 1;
    char parent[PATH_MAX];
    gg_span_copy((struct gg_span){path, (size_t)(name - path)}, parent, sizeof parent);
    int folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *why = folder < 0 ? strerror(errno) : check_folder(folder, administrator);
    int file = *why ? -1 : openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (!*why)
        *why = file < 0 ? strerror(errno) : check_file(file, administrator);
    if (folder >= 0)
        close(folder);
    if (*why && file >= 0)
        close(file);
    return *why ? -1 : file;
}

int gg_settings_add_file(struct gg_settings *settings, uid_t administrator)
{
    if (!settings->config)
        return settings->problem[0] ? -1 : 0;
    const char *why;
    int file = open_trusted(settings->config, administrator, &why);
    if (file < 0)
        return reject_file(settings, why);
    size_t length = 0;
    char *text = gg_read_fd(file, GG_SETTINGS_FILE_MAX, &length);
    int error = errno;
    close(file);
    if (!text)
        return reject_file(settings, error == EFBIG ? TOO_LARGE : strerror(error));
    int result = gg_settings_add_text(settings, (struct gg_span){text, length});
    free(text);
    return result;
}
