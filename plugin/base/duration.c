#include "gpuguard/base/duration.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

/* 0 if `word` is no unit. */
static unsigned seconds_in_unit(struct gg_span word)
{
    static const struct {
        char names[32];
        unsigned seconds;
    } units[] = {{"s,sec,secs,second,seconds", 1},
                 {"m,min,mins,minute,minutes", MINUTE},
                 {"h,hr,hrs,hour,hours", HOUR},
                 {"d,day,days", DAY}};
    for (size_t i = 0; i < GG_COUNT(units); i++)
        for (struct gg_span rest = gg_span(units[i].names), name; gg_span_next(&rest, ',', &name);)
            if (name.length == word.length && strncasecmp(name.at, word.at, word.length) == 0)
                return units[i].seconds;
    return 0;
}

/* Takes a number such as 1.5 from the front of `text`, in thousandths. */
static bool take_decimal(struct gg_span *text, uint64_t *thousandths)
{
    if (!gg_span_take_number(text, thousandths) || *thousandths > GG_LONGEST_DURATION)
        return false;
    *thousandths *= 1000;
    if (!gg_span_skip(text, "."))
        return true;
    for (uint64_t place = 100; text->length && isdigit((unsigned char)text->at[0]); place /= 10) {
        *thousandths += place * (uint64_t)(text->at[0] - '0');
        *text = gg_span_from(*text, 1);
    }
    return true;
}

static bool store(uint64_t total, unsigned *seconds)
{
    *seconds = (unsigned)total;
    return total > 0 && total <= GG_LONGEST_DURATION;
}

bool gg_duration_parse(struct gg_span text, unsigned *seconds)
{
    uint64_t total = 0;
    unsigned larger_unit = UINT32_MAX;
    for (text = gg_span_trim(text); text.length;) {
        uint64_t thousandths;
        if (!take_decimal(&text, &thousandths))
            return false;
        text = gg_span_trim(text);
        struct gg_span word = {text.at, 0};
        while (word.length < text.length && isalpha((unsigned char)text.at[word.length]))
            word.length++;
        text = gg_span_trim(gg_span_from(text, word.length));
        unsigned unit = word.length ? seconds_in_unit(word) : MINUTE;
        if (!unit || unit >= larger_unit || (!word.length && (text.length || larger_unit == DAY)))
            return false;
        larger_unit = unit;
        total += thousandths * unit / 1000;
    }
    return store(total, seconds);
}

bool gg_duration_parse_like_slurm(struct gg_span text, unsigned *seconds)
{
    bool has_days = gg_span_find(text, "-") >= 0;
    if (!has_days && gg_span_find(text, ":") < 0)
        return gg_duration_parse(text, seconds);
    uint64_t days = 0;
    struct gg_span part;
    if (has_days && !(gg_span_next(&text, '-', &part) && gg_span_number(part, UINT16_MAX, &days)))
        return false;
    uint64_t total = 0;
    unsigned parts = 0;
    for (uint64_t number; gg_span_next(&text, ':', &part); parts++) {
        if (parts == 3 || !gg_span_number(part, GG_LONGEST_DURATION, &number))
            return false;
        total = total * 60 + number;
    }
    /* After days the first number is hours. Without days the last one is seconds. */
    for (; has_days && parts < 3; parts++)
        total *= 60;
    return store(days * DAY + total, seconds);
}

struct gg_label gg_duration_label(uint64_t seconds)
{
    struct gg_label label;
    struct gg_text text = GG_TEXT(label.text);
    uint64_t minutes = seconds / MINUTE;
    if (minutes < 2)
        gg_text_add(&text, "%" PRIu64 " s", seconds);
    else if (minutes < 60)
        gg_text_add(&text, "%" PRIu64 " min", minutes);
    else
        gg_text_add(&text, "%" PRIu64 " h", minutes / 60);
    if (minutes > 60 && minutes % 60)
        gg_text_add(&text, " %" PRIu64 " min", minutes % 60);
    return label;
}
