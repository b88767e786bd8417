/* The value of --since. */
#include "gpuguard/report/times.h"

#include <ctype.h>

#define EXAMPLES "Write it as 7d, \"2 weeks ago\", yesterday, 2026-03-01 or \"2026-03-01 14:00\"."

enum { MONTH = 30 * GG_DAY, YEAR = 365 * GG_DAY, LARGEST_COUNT = 1000000000 };

static struct gg_span take_letters(struct gg_span *text)
{
    struct gg_span word = {text->at, 0};
    while (word.length < text->length && isalpha((unsigned char)text->at[word.length]))
        word.length++;
    *text = gg_span_trim(gg_span_from(*text, word.length));
    return word;
}

/* 0 if the word is no unit. */
static int64_t seconds_in(struct gg_span unit)
{
    static const struct {
        const char *names;
        int64_t seconds;
    } units[] = {
        {"s,sec,secs,second,seconds", 1}, {"m,min,mins,minute,minutes", 60},
        {"h,hr,hrs,hour,hours", GG_HOUR}, {"d,day,days", GG_DAY},
        {"w,wk,wks,week,weeks", GG_WEEK}, {"mo,mon,month,months", MONTH},
        {"y,yr,yrs,year,years", YEAR},
    };
    /* As for journalctl, only the case tells months from minutes. */
    if (gg_span_is(unit, "M"))
        return MONTH;
    char name[16];
    gg_span_copy(unit, name, sizeof name);
    for (size_t i = 0; i < GG_COUNT(units); i++)
        if (gg_list_matches_any_case(units[i].names, name))
            return units[i].seconds;
    return 0;
}

static bool skip_word(struct gg_span *text, const char *wanted)
{
    struct gg_span rest = *text;
    if (!gg_span_is_any_case(take_letters(&rest), wanted))
        return false;
    *text = rest;
    return true;
}

static bool take_count(struct gg_span *text, double *count)
{
    uint64_t whole;
    if (!gg_span_take_number(text, &whole))
        return false;
    *count = whole < LARGEST_COUNT ? (double)whole : LARGEST_COUNT;
    if (gg_span_skip(text, ".")) {
        double weight = 1;
        for (; text->length && isdigit((unsigned char)text->at[0]);
             *text = gg_span_from(*text, 1)) {
            weight /= 10;
            *count += weight * (text->at[0] - '0');
        }
    }
    *text = gg_span_trim(*text);
    return true;
}

/* Reads 7d, 1d12h, -2w, now-7days, "3 months ago" or "last week". Negative if it is none. */
static double length_of(struct gg_span text)
{
    if (skip_word(&text, "now") && !text.length)
        return 0;
    gg_span_skip(&text, "-");
    text = gg_span_trim(text);
    if (!skip_word(&text, "last") && !skip_word(&text, "past"))
        skip_word(&text, "a");
    double total = -1;
    while (text.length && !skip_word(&text, "ago")) {
        double count = 1;
        bool has_count = take_count(&text, &count);
        struct gg_span word = take_letters(&text);
        int64_t unit = seconds_in(word);
        /* "mon" alone is more likely a Monday, and a lone letter is a slip. */
        if (!unit || (!has_count && (total >= 0 || (word.length <= 3 && unit != GG_DAY))))
            return -1;
        total = (total < 0 ? 0 : total) + count * (double)unit;
    }
    return text.length ? -1 : total;
}

static int64_t start_of_day(int64_t day)
{
    struct gg_label name = gg_day_name(day);
    struct gg_span text = gg_span(name.text);
    return gg_take_numeric_date(&text, false);
}

static int64_t named_day(struct gg_span text, int64_t now)
{
    static const char weekdays[][10] = {"monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday"};
    int64_t today = gg_local_day(now);
    if (gg_span_is_any_case(text, "today") || gg_span_is_any_case(text, "midnight"))
        return start_of_day(today);
    if (gg_span_is_any_case(text, "yesterday"))
        return start_of_day(today - 1);
    int64_t latest = skip_word(&text, "last") ? today - 1 : today;
    for (int64_t day = latest; day > latest - 7; day--)
        if (gg_span_is_any_case(text, weekdays[day - gg_monday_of(day)]))
            return start_of_day(day);
    return GG_NO_TIME;
}

static int64_t point_in_time(struct gg_span text, int64_t now)
{
    struct gg_span rest = text;
    int64_t time = named_day(text, now);
    if (time != GG_NO_TIME)
        return time;
    gg_span_skip(&rest, "@");
    time = gg_take_numeric_date(&rest, false);
    if (time == GG_NO_TIME)
        time = gg_take_named_date(&rest, false, now);
    if (time == GG_NO_TIME)
        time = gg_take_stamp(&rest, now);
    return rest.length ? GG_NO_TIME : time;
}

int gg_since_parse(const char *typed, int64_t now, int64_t *since, struct gg_text *why)
{
    struct gg_span text = gg_span_trim(gg_span_unquote(gg_span_trim(gg_span(typed))));
    *since = point_in_time(text, now);
    if (*since > now)
        return gg_fail(why, "'%s' is in the future", GG_ESCAPED_SPAN(text));
    if (*since != GG_NO_TIME)
        return 0;
    double length = length_of(text);
    uint64_t number;
    if (length >= 0) {
        *since = length < (double)now ? now - (int64_t)length : GG_NO_TIME + 1;
        return 0;
    }
    if (gg_span_number(text, UINT64_MAX, &number))
        return gg_fail(why, "'%s' has no unit. " EXAMPLES, GG_ESCAPED_SPAN(text));
    return gg_fail(why, "'%s' is not a date or a length of time. " EXAMPLES, GG_ESCAPED_SPAN(text));
}
