/* Numbers, sentences and lists, in lines that fit the screen. */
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

struct gg_label gg_amount_in(const struct gg_row *row, enum gg_measure measure)
{
    return gg_amount(gg_row_value(row, measure), gg_measure_name(measure)->is_time);
}

struct gg_label gg_counted(uint64_t count, const char *noun)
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

void gg_screen_say(const struct gg_screen *screen, int indent, const char *format, ...)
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

/* Users never see the log's word for a cause. One of a later gpuguard stays as it is. */
static const char *words_for_cause(const char *cause)
{
    static const char *const words[][2] = {
        {"never-opened", "no program used the GPU"},
        {"cpu-only-build", "CPU-only PyTorch"},
        {"list-narrowed", "the job hid its GPUs"},
        {"one-process", "one process for many GPUs"},
        {"memory-held", "program open but not working"},
        {"process-ended", "program had ended"},
        {"no-step", "nothing ran on the node"},
        {"waiting-for-cpus", "slowed by too few CPUs"},
        {GG_UNNAMED, "no clear cause"},
    };
    for (size_t i = 0; i < GG_COUNT(words); i++)
        if (strcmp(cause, words[i][0]) == 0)
            return words[i][1];
    return cause;
}

static struct gg_label list_item(const struct gg_screen *screen, enum gg_table_id table,
                                 const struct gg_row *row, enum gg_measure measure)
{
    struct gg_label item;
    struct gg_text text = GG_TEXT(item.text);
    const char *name = table == GG_BY_IDLE_CAUSE ? words_for_cause(row->name) : row->name;
    gg_text_add(&text, "%s", short_name(screen, name).text);
    /* A broken node fails a health check every few minutes, so that number says little. */
    if (measure != GG_HEALTH_FAULTS)
        gg_text_add(&text, " %s%s", gg_amount_in(row, measure).text,
                    gg_measure_name(measure)->is_time ? " h" : "");
    if (measure == GG_WOULD_REFUSE && table != GG_BY_REFUSAL_CAUSE)
        gg_text_add(&text, " (%s h)", gg_amount_in(row, GG_WOULD_REFUSE_CPU_TIME).text);
    const char *fault = measure == GG_JOB_FAULTS ? row->by_job.code : row->by_health.code;
    if (fault && measure != GG_UNCLEAR_FAULTS)
        gg_text_add(&text, " (%s)", short_name(screen, fault).text);
    return item;
}

void gg_screen_add_top(const struct gg_screen *screen, enum gg_table_id table,
                       enum gg_measure measure)
{
    const struct gg_row **rows = gg_table_sorted(&screen->summary->tables[table], measure);
    size_t count = 0;
    screen->text->cut |= !rows;
    while (rows && rows[count] && gg_row_value(rows[count], measure))
        count++;
    struct gg_text list = gg_text_growing();
    /* The words for causes are long, and they are what a site can act on. */
    bool may_wrap = table == GG_BY_IDLE_CAUSE;
    size_t column = LIST_INDENT;
    size_t shown = 0;
    for (; shown < count && shown < MOST_IN_A_LIST; shown++) {
        struct gg_label item = list_item(screen, table, rows[shown], measure);
        size_t width = strlen(item.text) + (shown ? strlen(", ") : 0);
        size_t for_rest =
            shown + 1 < count ? strlen(",  more") + strlen(gg_amount(count, false).text) : 0;
        if (!shown || column + width + for_rest <= GG_SCREEN_COLUMNS) {
            gg_text_join(&list, ", ", item.text);
            column += width;
        } else if (may_wrap) {
            gg_text_add(&list, ",\n%*s%s", LIST_INDENT, "", item.text);
            column = LIST_INDENT + strlen(item.text);
            may_wrap = false;
        } else {
            break;
        }
    }
    if (shown < count)
        gg_text_add(&list, ", %s more", gg_amount(count - shown, false).text);
    if (count)
        gg_text_add(screen->text, "    by %-*s%s\n", LIST_INDENT - (int)strlen("    by "),
                    gg_table_name(table)->singular, list.data);
    gg_text_free(&list);
    free(rows);
}
