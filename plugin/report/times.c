#include "gpuguard/report/times.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum { FIRST_YEAR = 1970, LAST_YEAR = 2200, TM_YEAR_ZERO = 1900 };

static bool take_digits(struct gg_span *text, size_t fewest, size_t most, int *number)
{
    size_t count = 0;
    *number = 0;
    for (; count < most && count < text->length && isdigit((unsigned char)text->at[count]); count++)
        *number = *number * 10 + (text->at[count] - '0');
    *text = gg_span_from(*text, count);
    return count >= fewest;
}

static bool take_one_of(struct gg_span *text, const char *characters)
{
    bool has = text->length && text->at[0] && strchr(characters, text->at[0]);
    *text = gg_span_from(*text, has);
    return has;
}

static void skip_fraction(struct gg_span *text)
{
    if (take_one_of(text, ".,"))
        while (take_one_of(text, "0123456789"))
            continue;
}

/* Takes a separator and HH:MM[:SS[.fraction]], or nothing. */
static bool take_clock(struct gg_span *text, struct tm *date)
{
    struct gg_span rest = *text;
    int hour;
    int minute;
    int second = 0;
    if (!take_one_of(&rest, "Tt ") || !take_digits(&rest, 1, 2, &hour) ||
        !take_one_of(&rest, ":") || !take_digits(&rest, 2, 2, &minute) ||
        (take_one_of(&rest, ":") && !take_digits(&rest, 2, 2, &second)) || hour > 23 ||
        minute > 59 || second > 60)
        return false;
    skip_fraction(&rest);
    date->tm_hour = hour;
    date->tm_min = minute;
    date->tm_sec = second;
    *text = rest;
    return true;
}

/* Takes Z, UTC, +01:00, +0100 or +01, or nothing. */
static bool take_zone(struct gg_span *text, int *offset)
{
    struct gg_span rest = *text;
    int hours;
    int minutes;
    *offset = 0;
    if (take_one_of(text, "Zz") || gg_span_skip(text, " UTC"))
        return true;
    take_one_of(&rest, " ");
    bool is_west = rest.length && rest.at[0] == '-';
    if (!take_one_of(&rest, "+-") || !take_digits(&rest, 2, 2, &hours))
        return false;
    take_one_of(&rest, ":");
    take_digits(&rest, 2, 2, &minutes);
    *offset = (hours * GG_HOUR + minutes * 60) * (is_west ? -1 : 1);
    *text = rest;
    return true;
}

static int64_t local_offset(int64_t time)
{
    struct tm local;
    return localtime_r(&(time_t){time}, &local) ? local.tm_gmtoff : 0;
}

/* Not mktime, which looks at the zone's file on every call. */
static int64_t from_local(int64_t as_if_utc)
{
    return as_if_utc - local_offset(as_if_utc - local_offset(as_if_utc));
}

/* False for a day that the calendar does not have. */
static bool to_seconds(struct tm date, int64_t *as_if_utc)
{
    struct tm given = date;
    date.tm_sec = 0;
    *as_if_utc = timegm(&date) + given.tm_sec;
    return date.tm_mon == given.tm_mon && date.tm_mday == given.tm_mday &&
           date.tm_year >= FIRST_YEAR - TM_YEAR_ZERO && date.tm_year <= LAST_YEAR - TM_YEAR_ZERO;
}

/* The first hours of 1970 are a time too, and must not look like none. */
static int64_t as_time(int64_t seconds)
{
    return seconds > GG_NO_TIME ? seconds : GG_NO_TIME + 1;
}

int64_t gg_take_numeric_date(struct gg_span *text, bool needs_clock)
{
    struct gg_span rest = *text;
    struct tm date = {.tm_mday = 1};
    if (!take_digits(&rest, 4, 4, &date.tm_year) || !take_one_of(&rest, "-/") ||
        !take_digits(&rest, 1, 2, &date.tm_mon) ||
        (take_one_of(&rest, "-/") && !take_digits(&rest, 1, 2, &date.tm_mday)))
        return GG_NO_TIME;
    date.tm_year -= TM_YEAR_ZERO;
    date.tm_mon--;
    bool has_clock = take_clock(&rest, &date);
    int64_t seconds;
    int offset;
    if ((needs_clock && !has_clock) || !to_seconds(date, &seconds))
        return GG_NO_TIME;
    seconds = has_clock && take_zone(&rest, &offset) ? seconds - offset : from_local(seconds);
    *text = rest;
    return as_time(seconds);
}

static bool take_month(struct gg_span *text, int *month)
{
    static const char names[][10] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
    size_t length = 0;
    while (length < text->length && length < sizeof *names &&
           isalpha((unsigned char)text->at[length]))
        length++;
    for (*month = 0; length >= 3 && *month < (int)GG_COUNT(names); ++*month) {
        if (strncasecmp(text->at, names[*month], length) == 0) {
            *text = gg_span_from(*text, length);
            return true;
        }
    }
    return false;
}

static bool take_year(struct gg_span *text, struct tm *date)
{
    struct gg_span rest = *text;
    int year;
    take_one_of(&rest, ",");
    if (!take_one_of(&rest, " ") || !take_digits(&rest, 4, 4, &year))
        return false;
    date->tm_year = year - TM_YEAR_ZERO;
    *text = rest;
    return true;
}

static int64_t in_latest_year(struct tm date, int64_t latest)
{
    /* Hosts differ in their zones and clocks, and February 29 can be eight years away. */
    enum { SLACK = 2 * GG_DAY, YEARS_TO_TRY = 9 };
    struct tm limit;
    if (!gmtime_r(&(time_t){latest + SLACK}, &limit))
        return GG_NO_TIME;
    for (int back = 0; back < YEARS_TO_TRY; back++) {
        int64_t seconds;
        date.tm_year = limit.tm_year - back;
        if (to_seconds(date, &seconds) && seconds <= latest + SLACK)
            return as_time(from_local(seconds));
    }
    return GG_NO_TIME;
}

int64_t gg_take_named_date(struct gg_span *text, bool needs_clock, int64_t latest)
{
    struct gg_span rest = *text;
    struct tm date = {0};
    if (!take_month(&rest, &date.tm_mon) || !take_one_of(&rest, " "))
        return GG_NO_TIME;
    take_one_of(&rest, " ");
    if (!take_digits(&rest, 1, 2, &date.tm_mday))
        return GG_NO_TIME;
    bool has_year = take_year(&rest, &date);
    if (!take_clock(&rest, &date) && needs_clock)
        return GG_NO_TIME;
    int64_t time = GG_NO_TIME;
    int64_t seconds;
    if (!has_year)
        time = in_latest_year(date, latest);
    else if (to_seconds(date, &seconds))
        time = as_time(from_local(seconds));
    if (time != GG_NO_TIME)
        *text = rest;
    return time;
}

/* journalctl's short-unix. */
static int64_t take_unix_time(struct gg_span *text)
{
    struct gg_span rest = *text;
    uint64_t seconds;
    if (!gg_span_take_number(&rest, &seconds) || seconds < 1000000000 || seconds > UINT32_MAX)
        return GG_NO_TIME;
    skip_fraction(&rest);
    *text = rest;
    return (int64_t)seconds;
}

int64_t gg_take_stamp(struct gg_span *text, int64_t latest)
{
    int64_t time = gg_take_numeric_date(text, true);
    if (time == GG_NO_TIME)
        time = gg_take_named_date(text, true, latest);
    if (time == GG_NO_TIME)
        time = take_unix_time(text);
    /* journalctl's short-full starts with the day of the week. */
    if (time == GG_NO_TIME && text->length > 4 && text->at[3] == ' ') {
        struct gg_span rest = gg_span_from(*text, 4);
        time = gg_take_numeric_date(&rest, true);
        if (time != GG_NO_TIME)
            *text = rest;
    }
    return time;
}

int64_t gg_local_day(int64_t time)
{
    return (time + local_offset(time)) / GG_DAY;
}

int64_t gg_monday_of(int64_t day)
{
    /* Day 0 was a Thursday. */
    return day - (day + 3) % 7;
}

struct gg_label gg_day_name(int64_t day)
{
    struct gg_label name;
    struct tm date;
    if (!gmtime_r(&(time_t){day * GG_DAY}, &date) ||
        !strftime(name.text, sizeof name.text, "%F", &date))
        name.text[0] = '\0';
    return name;
}
