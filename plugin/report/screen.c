/* The report for people: totals, the top few of each table, and a chart. */
#include "screen.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_IN_A_LIST = 3, LIST_INDENT = 18, NAME_BYTES = 28 };

struct gg_label gg_amount(uint64_t value, bool is_time)
{
    struct gg_label amount;
    struct gg_text text = GG_TEXT(amount.text);
    if (is_time && value && value < 10ULL * GG_HOUR) {
        gg_text_add(&text, value < GG_HOUR / 20 ? "<0.1" : "%.1f", (double)value / GG_HOUR);
        return amount;
    }
    char digits[24];
    gg_format(digits, sizeof digits, "%" PRIu64, is_time ? (value + GG_HOUR / 2) / GG_HOUR : value);
    for (const char *at = digits; *at; at++)
        gg_text_add(&text, "%s%c", at > digits && strlen(at) % 3 == 0 ? "," : "", *at);
    return amount;
}

static struct gg_label amount_in(const struct gg_row *row, enum gg_measure measure)
{
    return gg_amount(gg_row_value(row, measure), gg_measure_name(measure)->is_time);
}

static struct gg_label counted(uint64_t count, const char *noun)
{
    struct gg_label label;
    gg_format(label.text, sizeof label.text, "%s %s%s", gg_amount(count, false).text, noun,
              count == 1 ? "" : "s");
    return label;
}

/* Outside UTF-8, the bytes of a character could be a terminal's controls. */
static void add_visible(const struct gg_screen *screen, struct gg_text *text, const char *value)
{
    for (; *value; value++)
        if (screen->is_utf8 || (unsigned char)*value < 0x80)
            gg_text_add(text, "%c", *value);
        else
            gg_text_add(text, "\\x%02x", (unsigned char)*value);
}

static struct gg_label short_name(const struct gg_screen *screen, const char *name)
{
    struct gg_label label;
    struct gg_text text = gg_text_in(label.text, NAME_BYTES + 1);
    add_visible(screen, &text, name);
    gg_text_mark_cut(&text);
    return label;
}

/* Breaks the text between words. Lines after the first are indented by two more. */
static void GG_PRINTF(3, 4) say(const struct gg_screen *screen, int indent, const char *format, ...)
{
    struct gg_text raw = gg_text_growing();
    struct gg_text visible = gg_text_growing();
    va_list values;
    va_start(values, format);
    gg_text_add_values(&raw, format, values);
    va_end(values);
    add_visible(screen, &visible, raw.data);
    int column = 0;
    for (struct gg_span rest = gg_span(visible.data), word; gg_span_next_word(&rest, &word);) {
        int blanks = column ? 1 : indent;
        if (column && column + 1 + (int)word.length >= GG_SCREEN_COLUMNS) {
            gg_text_add(screen->text, "\n");
            column = 0;
            blanks = indent + 2;
        }
        gg_text_add(screen->text, "%*s%.*s", blanks, "", (int)word.length, word.at);
        column += blanks + (int)word.length;
    }
    gg_text_add(screen->text, "\n");
    gg_text_free(&raw);
    gg_text_free(&visible);
}

static struct gg_label list_item(const struct gg_screen *screen, enum gg_table_id table,
                                 const struct gg_row *row, enum gg_measure measure)
{
    struct gg_label item;
    struct gg_text text = GG_TEXT(item.text);
    gg_text_add(&text, "%s %s", short_name(screen, row->name).text, amount_in(row, measure).text);
    if (measure == GG_WOULD_REFUSE && table != GG_BY_REFUSAL_CAUSE)
        gg_text_add(&text, " (%s h)", amount_in(row, GG_WOULD_REFUSE_CPU_TIME).text);
    if (table == GG_BY_NODE && row->note)
        gg_text_add(&text, " (%s)", short_name(screen, row->note).text);
    return item;
}

/* One line, with as many of the largest rows as fit. */
static void add_top(const struct gg_screen *screen, enum gg_table_id table, enum gg_measure measure)
{
    const struct gg_row **rows = gg_table_sorted(&screen->summary->tables[table], measure);
    size_t count = 0;
    screen->text->cut |= !rows;
    while (rows && rows[count] && gg_row_value(rows[count], measure))
        count++;
    struct gg_text list = gg_text_growing();
    size_t shown = 0;
    for (; shown < count && shown < MOST_IN_A_LIST; shown++) {
        struct gg_label item = list_item(screen, table, rows[shown], measure);
        size_t for_rest =
            shown + 1 < count ? strlen(",  more") + strlen(gg_amount(count, false).text) : 0;
        if (shown && LIST_INDENT + list.length + strlen(", ") + strlen(item.text) + for_rest >
                         GG_SCREEN_COLUMNS)
            break;
        gg_text_join(&list, ", ", item.text);
    }
    if (shown < count)
        gg_text_add(&list, ", %s more", gg_amount(count - shown, false).text);
    if (count)
        gg_text_add(screen->text, "    by %-*s%s\n", LIST_INDENT - (int)strlen("    by "),
                    gg_table_name(table)->singular, list.data);
    gg_text_free(&list);
    free(rows);
}

static struct gg_label period_of(const struct gg_source *source)
{
    struct gg_label period = {""};
    if (source->period.first != GG_NO_TIME)
        gg_format(period.text, sizeof period.text, ", %s to %s",
                  gg_day_name(gg_local_day(source->period.first)).text,
                  gg_day_name(gg_local_day(source->period.last)).text);
    return period;
}

struct phrase {
    enum gg_measure measure;
    const char *words;
};

/* Leaves out the figures that are 0, and the whole line if all are. */
static void add_figures(const struct gg_screen *screen, int indent, const char *opening,
                        const struct phrase *phrases)
{
    const struct gg_row *total = &screen->summary->total;
    struct gg_text list = gg_text_growing();
    for (; phrases->words; phrases++)
        if (gg_row_value(total, phrases->measure))
            gg_text_add(&list, "%s%s %s", list.length ? ", " : "",
                        amount_in(total, phrases->measure).text, phrases->words);
    if (list.length)
        say(screen, indent, "%s %s.", opening, list.data);
    gg_text_free(&list);
}

static void add_history(const struct gg_screen *screen)
{
    const struct gg_summary *summary = screen->summary;
    const struct gg_row *total = &summary->total;
    say(screen, 0, "Past jobs%s, judged by %s", period_of(&summary->history).text,
        summary->policy.text);
    say(screen, 2, "Would be refused: %s of %s, with %s CPU-hours on GPU nodes",
        amount_in(total, GG_WOULD_REFUSE).text, counted(total->counts[GG_PAST_JOBS], "job").text,
        amount_in(total, GG_WOULD_REFUSE_CPU_TIME).text);
    add_top(screen, GG_BY_USER, GG_WOULD_REFUSE);
    add_top(screen, GG_BY_PARTITION, GG_WOULD_REFUSE);
    add_top(screen, GG_BY_REFUSAL_CAUSE, GG_WOULD_REFUSE);
    if (total->counts[GG_WOULD_ONLY_REPORT])
        say(screen, 4, "%s of them would still pass while submit is warn or log.",
            amount_in(total, GG_WOULD_ONLY_REPORT).text);
    add_figures(screen, 4, "Not counted:",
                (struct phrase[]){{GG_EXEMPT_JOBS, "exempt"},
                                  {GG_UNDECIDED_JOBS, "that history cannot decide"},
                                  {0}});
}

static void add_refusals(const struct gg_screen *screen)
{
    const struct gg_row *total = &screen->summary->total;
    if (gg_row_value(total, GG_LET_THROUGH))
        say(screen, 2, "Refused: %s, and %s let through by submit=warn or log",
            counted(total->counts[GG_REFUSALS], "job").text, amount_in(total, GG_LET_THROUGH).text);
    else
        say(screen, 2, "Refused: %s", counted(total->counts[GG_REFUSALS], "job").text);
    enum gg_measure listed = total->counts[GG_REFUSALS] ? GG_REFUSALS : GG_LET_THROUGH;
    add_top(screen, GG_BY_REFUSAL_CAUSE, listed);
    add_top(screen, GG_BY_USER, listed);
    add_figures(screen, 4, "Within a day:",
                (struct phrase[]){{GG_THEN_GPU_JOB, "corrected"},
                                  {GG_THEN_OTHER_JOB, "went on without GPUs"},
                                  {GG_THEN_NO_JOB, "sent no job"},
                                  {GG_THEN_UNKNOWN, "unknown"},
                                  {0}});
}

static void add_usage(const struct gg_screen *screen)
{
    const struct gg_row *total = &screen->summary->total;
    uint64_t held = total->counts[GG_HELD_TIME];
    if (!held) {
        say(screen, 2, "Idle GPUs: unknown, because the log has no measured job");
        return;
    }
    say(screen, 2, "Idle GPUs: %s of the %s GPU-hours held by %s (%.0f%%)",
        amount_in(total, GG_IDLE_TIME).text, amount_in(total, GG_HELD_TIME).text,
        counted(total->counts[GG_MEASURED_JOBS], "job").text,
        100 * (double)total->counts[GG_IDLE_TIME] / (double)held);
    add_top(screen, GG_BY_USER, GG_IDLE_TIME);
    add_top(screen, GG_BY_IDLE_CAUSE, GG_IDLE_TIME);
    if (total->counts[GG_UNMEASURED_TIME])
        say(screen, 4, "%s GPU-hours could not be measured, and do not count as idle.",
            amount_in(total, GG_UNMEASURED_TIME).text);
}

static void add_faults(const struct gg_screen *screen)
{
    const struct gg_row *total = &screen->summary->total;
    if (total->counts[GG_JOB_FAULTS])
        say(screen, 2, "Node faults reported by jobs (not verified): %s",
            amount_in(total, GG_JOB_FAULTS).text);
    add_top(screen, GG_BY_NODE, GG_JOB_FAULTS);
    if (total->counts[GG_HEALTH_FAULTS] || total->counts[GG_DRAINS] || total->counts[GG_RESUMES])
        say(screen, 2, "Node faults found by gpuguard health: %s, with %s and %s",
            amount_in(total, GG_HEALTH_FAULTS).text,
            counted(total->counts[GG_DRAINS], "drain").text,
            counted(total->counts[GG_RESUMES], "resume").text);
    add_top(screen, GG_BY_NODE, GG_HEALTH_FAULTS);
}

static void add_log(const struct gg_screen *screen)
{
    const struct gg_summary *summary = screen->summary;
    uint64_t lines = summary->total.counts[GG_EVENT_LINES];
    say(screen, 0, "Log%s, from %s", period_of(&summary->log).text, summary->log.name.text);
    if (lines) {
        add_refusals(screen);
        add_usage(screen);
        add_faults(screen);
        add_figures(screen, 2, "Jobs:",
                    (struct phrase[]){{GG_WARNED_JOBS, "warned of idle GPUs"},
                                      {GG_ENDED_JOBS, "ended"},
                                      {GG_STOPPED_JOBS, "stopped by a check"},
                                      {GG_REQUEUED_JOBS, "requeued"},
                                      {GG_QUIET_JOBS, "with --gpu-idle"},
                                      {0}});
    }
    say(screen, 2, "Lines: %s from gpuguard%s, %s unreadable, %s from other programs",
        gg_amount(lines, false).text, lines || summary->since == GG_NO_TIME ? "" : " in this time",
        gg_amount(summary->log.unreadable, false).text,
        gg_amount(summary->other_lines, false).text);
}

void gg_summary_write_screen(const struct gg_summary *summary, bool is_utf8, struct gg_text *text)
{
    struct gg_screen screen = {summary, is_utf8, text};
    if (summary->history.is_read)
        add_history(&screen);
    if (summary->history.is_read && summary->log.is_read)
        gg_text_add(text, "\n");
    if (summary->log.is_read)
        add_log(&screen);
    gg_screen_add_chart(&screen);
    if (summary->notes.length)
        gg_text_add(text, "\n");
    for (struct gg_span rest = gg_span(summary->notes.data), note;
         gg_span_next(&rest, '\n', &note) && note.length;)
        say(&screen, 0, "- %.*s", (int)note.length, note.at);
}
