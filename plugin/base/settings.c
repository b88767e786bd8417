#include "gpuguard/base/settings.h"

#include <string.h>
#include <strings.h>

enum kind { CHOICE, SWITCH, FLAGS, NUMBER, TEXT, LIST, PATH, CPU_CAPS, MEMORY_CAPS, POOL };

/* Arrays, not pointers: each pointer would be one more relocation in every sbatch. */
struct setting {
    char name[20];
    char fallback[28];
    char valid[36]; /* the choices in the order of their values, or the range of a number */
    enum kind kind;
    size_t offset;
};

#define AT(field) offsetof(struct gg_settings, field)
#define MODES "enforce,warn,log,off"

static const struct setting table[GG_SETTING_COUNT] = {
    {"submit", "enforce", MODES, CHOICE, AT(submit)},
    {"partitions", "auto", "", LIST, AT(partitions)},
    {"exempt_partitions", "", "", LIST, AT(exempt_partitions)},
    {"exempt_users", "", "", LIST, AT(exempt.users)},
    {"exempt_groups", "", "", LIST, AT(exempt.groups)},
    {"exempt_accounts", "", "", LIST, AT(exempt.accounts)},
    {"exempt_qos", "", "", LIST, AT(exempt.qos)},
    {"exempt_reservations", "", "", LIST, AT(exempt.reservations)},
    {"zero", "refuse", "refuse,allow", CHOICE, AT(allow_zero)},
    {"exclusive", "warn", "warn,allow,refuse", CHOICE, AT(exclusive)},
    {"require_type", "no", "no,yes", SWITCH, AT(require_type)},
    {"max_cpus_per_gpu", "", "", CPU_CAPS, AT(max_cpus_per_gpu)},
    {"max_mem_per_gpu", "", "", MEMORY_CAPS, AT(max_mem_per_gpu)},
    {"suggest", "--gres=gpu:1", "", TEXT, AT(suggest)},
    {"help_url", "", "", TEXT, AT(help_url)},
    {"launch", "warn", MODES, CHOICE, AT(launch)},
    {"probe", "request", "request,always,off", CHOICE, AT(probe)},
    {"probe_timeout", "60", "1-3600", NUMBER, AT(probe_timeout)},
    {"hide_gpus", "no", "no,yes", SWITCH, AT(hide_gpus)},
    {"ports", "25000-29399", "", POOL, AT(ports)},
    {"ports_per_job", "10", "4-1000", NUMBER, AT(ports_per_job)},
    {"port_vars", "jupyter,visdom,tensorboard", "jupyter,visdom,tensorboard,master", FLAGS,
     AT(port_vars)},
    {"login_host", "", "", TEXT, AT(login_host)},
    {"state_dir", "/run/gpuguard", "", PATH, AT(state_dir)},
};

const char *gg_setting_name(size_t index)
{
    return table[index].name;
}

const char *gg_setting_value(const struct gg_settings *settings, size_t index)
{
    return settings->written[index] ? settings->written[index] : table[index].fallback;
}

const char *gg_mode_name(unsigned mode)
{
    return mode == GG_ENFORCE ? "enforce"
           : mode == GG_WARN  ? "warn"
           : mode == GG_LOG   ? "log"
                              : "off";
}

bool gg_range_parse(struct gg_span span, struct gg_range *range)
{
    uint64_t first;
    uint64_t last;
    if (!gg_span_take_number(&span, &first) || !gg_span_skip(&span, "-") ||
        !gg_span_number(span, 65535, &last) || first > last)
        return false;
    *range = (struct gg_range){(unsigned)first, (unsigned)last};
    return true;
}

bool gg_ranges_overlap(struct gg_range left, struct gg_range right)
{
    return left.first <= right.last && right.first <= left.last;
}

/* Reads LIMIT or GLOB:LIMIT. `glob` is used up when there is none. */
static bool read_cap(struct gg_span item, bool is_memory, struct gg_span *glob, uint64_t *limit)
{
    *glob = gg_span(NULL);
    if (gg_span_find(item, ":") >= 0 && (!gg_span_next(&item, ':', glob) || !glob->length))
        return false;
    return (is_memory ? gg_span_megabytes(item, limit) : gg_span_number(item, UINT32_MAX, limit)) &&
           *limit > 0;
}

uint64_t gg_cap_for(const char *caps, bool is_memory, const char *partition)
{
    uint64_t general = 0;
    for (struct gg_span rest = gg_span(caps), item, glob; gg_span_next(&rest, ',', &item);) {
        uint64_t limit;
        if (!read_cap(item, is_memory, &glob, &limit))
            continue;
        if (!glob.at)
            general = limit;
        else if (partition && gg_glob_matches(glob, partition))
            return limit;
    }
    return general;
}

static bool caps_are_valid(const char *caps, bool is_memory)
{
    uint64_t limit;
    for (struct gg_span rest = gg_span(caps), item, glob; gg_span_next(&rest, ',', &item);)
        if (!read_cap(item, is_memory, &glob, &limit))
            return false;
    return true;
}

static int position_in(const char *choices, struct gg_span value)
{
    int position = 0;
    for (struct gg_span rest = gg_span(choices), choice; gg_span_next(&rest, ',', &choice);) {
        if (choice.length == value.length && strncasecmp(choice.at, value.at, value.length) == 0)
            return position;
        position++;
    }
    return -1;
}

static int read_choice(const struct setting *setting, struct gg_span value, struct gg_text *why)
{
    int position = position_in(setting->valid, value);
    int synonym = setting->kind == SWITCH ? position_in("false,true,off,on,0,1", value) : -1;
    if (position >= 0 || synonym >= 0)
        return position >= 0 ? position : synonym % 2;
    struct gg_span nearest = gg_nearest(value, setting->valid);
    return gg_fail(why, "did you mean %s=%.*s? It takes %s", setting->name, (int)nearest.length,
                   nearest.at, setting->valid);
}

static int read_flags(const struct setting *setting, const char *value, struct gg_text *why)
{
    unsigned flags = 0;
    for (struct gg_span rest = gg_span(value), item; gg_span_next(&rest, ',', &item);) {
        if (!item.length || gg_span_is_any_case(item, "none"))
            continue;
        int position = read_choice(setting, item, why);
        if (position < 0)
            return -1;
        flags |= 1U << (unsigned)position;
    }
    return (int)flags;
}

static int read_number(const struct setting *setting, const char *value, struct gg_text *why)
{
    struct gg_range valid = {0, 0};
    uint64_t number;
    gg_range_parse(gg_span(setting->valid), &valid);
    if (gg_span_number(gg_span(value), valid.last, &number) && number >= valid.first)
        return (int)number;
    return gg_fail(why, "it takes a whole number from %u to %u", valid.first, valid.last);
}

static int store_number(int number, void *field)
{
    if (number >= 0)
        *(unsigned *)field = (unsigned)number;
    return number < 0 ? -1 : 0;
}

static int store_pool(const char *value, struct gg_range *pool, struct gg_text *why)
{
    if (gg_range_parse(gg_span(value), pool) && pool->first >= 1024)
        return 0;
    *pool = (struct gg_range){0, 0};
    if (strcasecmp(value, "off") == 0)
        return 0;
    return gg_fail(why, "it takes off, or FIRST-LAST between 1024 and 65535");
}

static int store(struct gg_settings *settings, const struct setting *setting, const char *value,
                 struct gg_text *why)
{
    void *field = (char *)settings + setting->offset;
    bool is_none = !value[0] || strcasecmp(value, "none") == 0;
    switch (setting->kind) {
    case CHOICE:
    case SWITCH:
        return store_number(read_choice(setting, gg_span(value), why), field);
    case FLAGS:
        return store_number(read_flags(setting, value, why), field);
    case NUMBER:
        return store_number(read_number(setting, value, why), field);
    case POOL:
        return store_pool(value, field, why);
    case PATH:
        if (value[0] != '/' || !value[strspn(value, "/")])
            return gg_fail(why, "it takes the absolute path of a folder, such as /run/gpuguard");
        break;
    case CPU_CAPS:
        if (!is_none && !caps_are_valid(value, false))
            return gg_fail(why, "it takes a count such as 16, or gpu:16,a100:32");
        break;
    case MEMORY_CAPS:
        if (!is_none && !caps_are_valid(value, true))
            return gg_fail(why, "it takes a size such as 64G, or gpu:64G,a100:128G");
        break;
    case TEXT:
    case LIST:
        break;
    }
    if (!value[0] && setting->fallback[0])
        return gg_fail(why, "it needs a value, such as %s", setting->fallback);
    /* "none" may be the name of a QOS or a partition, so only a cap reads it as no value. */
    bool is_cap = setting->kind == CPU_CAPS || setting->kind == MEMORY_CAPS;
    *(const char **)field = !value[0] || (is_cap && is_none) ? NULL : value;
    return 0;
}

static int unknown_name(struct gg_span name, struct gg_text *why)
{
    char buffer[GG_SETTING_COUNT * sizeof table[0].name];
    struct gg_text names = GG_TEXT(buffer);
    for (size_t i = 0; i < GG_SETTING_COUNT; i++)
        gg_text_join(&names, ",", table[i].name);
    struct gg_span nearest = gg_nearest(name, names.data);
    return gg_fail(why, "did you mean %.*s=?", (int)nearest.length, nearest.at);
}

/* A lone word is more often the rest of a value with a space in it. */
static bool resembles_a_name(struct gg_span word)
{
    for (size_t i = 0; i < GG_SETTING_COUNT; i++)
        if (gg_spelling_distance(word, table[i].name) <= strlen(table[i].name) / 3)
            return true;
    return false;
}

static int read_word(struct gg_settings *settings, struct gg_span word, struct gg_text *storage,
                     struct gg_text *why)
{
    struct gg_span name;
    gg_span_next(&word, '=', &name);
    size_t index = 0;
    while (index < GG_SETTING_COUNT && !gg_span_is_any_case(name, table[index].name))
        index++;
    if (!word.at) {
        if (index == GG_SETTING_COUNT && resembles_a_name(name))
            unknown_name(name, why);
        return gg_fail(why, "%swrite name=value, with no space in it or in a list",
                       why->length ? " Always " : "");
    }
    if (index == GG_SETTING_COUNT)
        return unknown_name(name, why);
    if (settings->written[index])
        return gg_fail(why, "%s is given twice", table[index].name);

    struct gg_span typed = gg_span_unquote(word);
    char *value = storage->data + storage->length;
    if (storage->length + typed.length >= storage->size)
        return gg_fail(why, "the settings are longer than %d bytes", GG_SETTINGS_MAX);
    gg_span_copy(typed, value, typed.length + 1);
    storage->length += typed.length + 1;
    if (store(settings, &table[index], value, why) < 0)
        return -1;
    settings->written[index] = value;
    return 0;
}

/* A misspelt exemption must not refuse the people it was meant for. */
static void stop_enforcing(struct gg_settings *settings)
{
    if (settings->submit < GG_LOG)
        settings->submit = GG_LOG;
    if (settings->launch == GG_ENFORCE)
        settings->launch = GG_WARN;
    settings->hide_gpus = false;
}

int gg_settings_parse(struct gg_settings *settings, int count, char *const *words)
{
    char reason[200];
    struct gg_text why = GG_TEXT(reason);
    memset(settings, 0, offsetof(struct gg_settings, storage));
    for (size_t i = 0; i < GG_SETTING_COUNT; i++)
        if (table[i].fallback[0])
            store(settings, &table[i], table[i].fallback, &why);

    struct gg_text storage = GG_TEXT(settings->storage);
    struct gg_text problem = GG_TEXT(settings->problem);
    for (int i = 0; i < count; i++) {
        /* Slurm leaves the carriage return of a Windows line on its last word. */
        struct gg_span word = gg_span_trim(gg_span(words[i]));
        why = GG_TEXT(reason);
        if (word.length && read_word(settings, word, &storage, &why) < 0) {
            gg_text_join(&problem, "; ", "invalid setting");
            gg_text_add(&problem, " '%s' (%s)", GG_ESCAPED_SPAN(word), reason);
        }
    }
    if (settings->partitions && strcasecmp(settings->partitions, "auto") == 0)
        settings->partitions = NULL;
    if (settings->ports.first &&
        settings->ports.last - settings->ports.first + 1 < settings->ports_per_job) {
        gg_text_join(&problem, "; ", "invalid setting 'ports' (it is smaller than ports_per_job)");
        settings->ports = (struct gg_range){0, 0};
    }
    if (!problem.length)
        return 0;
    gg_text_mark_cut(&problem);
    stop_enforcing(settings);
    return -1;
}
