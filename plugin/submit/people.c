#include "gpuguard/submit/people.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool gg_request_is_exempt(const struct gg_request *request, const struct gg_exemptions *exempt)
{
    bool matches = gg_list_matches_any_case(exempt->accounts, request->account) ||
                   gg_list_matches_any_case(exempt->qos, request->qos);
    for (struct gg_span rest = gg_span(request->reservation), item;
         !matches && gg_span_next(&rest, ',', &item);) {
        char *name = strndup(item.at, item.length);
        matches = !name || gg_list_matches(exempt->reservations, name);
        free(name);
    }
    return matches;
}

static bool number_matches(const char *globs, unsigned number)
{
    char digits[16];
    gg_format(digits, sizeof digits, "%u", number);
    return gg_list_matches(globs, digits);
}

static bool lookup_failed(void)
{
    return errno != 0 && errno != ENOENT && errno != ESRCH;
}

static bool group_matches(const char *globs, gid_t id)
{
    errno = 0;
    const struct group *group = getgrgid(id);
    if (group ? gg_list_matches(globs, group->gr_name) : lookup_failed())
        return true;
    return number_matches(globs, id);
}

static bool any_group_matches(const char *globs)
{
    int count = getgroups(0, NULL);
    gid_t *groups = count < 0 ? NULL : calloc((size_t)count + 1, sizeof *groups);
    if (!groups)
        return true;
    count = getgroups(count, groups);
    bool matches = group_matches(globs, getgid());
    for (int i = 0; i < count && !matches; i++)
        matches = group_matches(globs, groups[i]);
    free(groups);
    return matches;
}

bool gg_caller_is_exempt(const struct gg_exemptions *exempt)
{
    if (exempt->users) {
        const struct passwd *user = getpwuid(getuid());
        if (!user || gg_list_matches(exempt->users, user->pw_name) ||
            number_matches(exempt->users, getuid()))
            return true;
    }
    return exempt->groups && any_group_matches(exempt->groups);
}

struct gg_label gg_caller_name(void)
{
    const struct passwd *user = getpwuid(getuid());
    struct gg_label name = gg_escaped(user ? user->pw_name : "");
    if (!user)
        gg_format(name.text, sizeof name.text, "%u", (unsigned)getuid());
    return name;
}
